"""What serves an audit alone: its predictions, metrics and tables."""

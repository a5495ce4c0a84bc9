"""What serves an update alone: its metrics and tables, and the checks of its gate."""

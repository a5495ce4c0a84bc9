"""What serves a comparison alone: paired changes, and the choice of a winner."""

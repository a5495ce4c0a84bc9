"""What serves a diagnosis alone: the parts of churn, and forecasts."""

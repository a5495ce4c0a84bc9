"""What serves a diagnosis alone: its experiments, the parts of churn, and forecasts."""

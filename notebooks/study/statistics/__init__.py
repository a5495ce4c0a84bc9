"""From an experiment's predictions to estimates with standard errors."""

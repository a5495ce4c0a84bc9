"""The estimators that only the experiments fit."""

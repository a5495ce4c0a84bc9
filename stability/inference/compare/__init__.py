"""What serves a comparison alone.

`paired_trials` makes the fits. `linearised` scores one model, and `paired_changes` sets it against
the baseline. `verdict` applies the rules in `winner`.
"""

"""What serves a comparison alone.

`paired_trials` makes the fits. `linearised` scores one model, `paired_changes` sets it against the
baseline, and `groups` does so within each group. `verdict` applies the rules in `winner`.
"""

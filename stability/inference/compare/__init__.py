"""What serves a comparison alone.

`paired_trials` makes the fits, in the `stages` that let a hopeless model stop. `linearised` scores
one model, and `paired_changes` sets it against the baseline. `verdict` applies the rules in
`winner`, and `breakdowns` adds the tables by group and of times.
"""

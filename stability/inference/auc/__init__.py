"""ROC AUC: the share of (positive, negative) pairs of rows in which the positive scores higher.

It is a mean over pairs, so it has no row term that suits every subgroup, and is estimated apart
from the other metrics. `pairs` counts pairs, `row_sets` says among which rows, and `ranking` turns
the counts into estimates and variances.
"""

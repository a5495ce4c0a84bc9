"""A comparison: the result, the facts of its run, its text and its chart."""

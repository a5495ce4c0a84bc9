"""All that only the book needs: datasets, arms, experiments, statistics and figures."""

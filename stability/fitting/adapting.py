"""Where the pickles of releases 0.1 and 0.2 look for this class."""

from stability.asking.adapting import NumberedLabels as NumberedLabels

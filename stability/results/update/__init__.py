"""An update as a result: its tables, its words, and its gate."""

"""The tables and figures that an experiment's notebook and its page share."""

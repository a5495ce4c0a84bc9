"""The one way to ask a model for scores and decisions, and all that we know of other libraries."""

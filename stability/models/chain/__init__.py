"""The parts of `AnchoredClassifier`.

A `version` is a record of fitted models, and a chain may start with a `plain` one. `anchoring`
gathers the earlier versions, `margins` chooses how far to hold them, and `serving` runs the chain.
"""

"""The parts of `AnchoredClassifier`: its margin, its history, and how that history is read."""

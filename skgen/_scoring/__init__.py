"""The generalization scores, and the training rows that they need."""

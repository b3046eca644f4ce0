"""gplearn's algorithm, on gplearn itself or compiled."""

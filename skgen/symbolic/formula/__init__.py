"""A search for short formulas with fitted constants."""

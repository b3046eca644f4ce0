"""Nearest neighbours, and the neighbourhoods of the corrected loss."""

"""Symbolic regression: the programs and evaluator that both searches share."""

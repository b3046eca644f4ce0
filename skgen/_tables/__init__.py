"""Mixed tables: the kinds of their columns, their encoding and their standardization."""

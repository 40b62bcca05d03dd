"""Runs bound expressions and clauses on batches of rows. Nothing here sees syntax."""

"""Resolves the names and checks the types of expressions and clauses, to make a plan."""

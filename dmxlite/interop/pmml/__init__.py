"""PMML: written from a model's forms, read back into forms, and evaluated with NumPy."""

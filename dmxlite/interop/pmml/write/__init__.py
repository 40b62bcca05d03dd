"""Write a model's forms as PMML that gives exactly its predictions."""

"""Write a model as one SELECT, so that a database does the scoring."""

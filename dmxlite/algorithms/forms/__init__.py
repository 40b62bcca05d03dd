"""Forms: a model's arithmetic, described so that SQL and PMML can both be written from it."""

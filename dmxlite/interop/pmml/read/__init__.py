"""Read PMML into forms. Anything that bears on a score is either understood or refused."""

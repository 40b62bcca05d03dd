"""Naive Bayes: for each target, a table of counts against the states of its inputs."""

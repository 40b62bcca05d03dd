"""Neutral descriptions of how a model scores a case, for other tools to follow."""

"""Folds and accuracy measures."""

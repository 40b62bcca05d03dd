"""Explaining a prediction, by sharing it out among its inputs.

An algorithm that has an exact way keeps it in its own `explain.py`. Any other is sampled.
"""

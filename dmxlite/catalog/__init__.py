"""Structures, models and data sources, in immutable versions."""

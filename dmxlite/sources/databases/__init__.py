"""Reads and writes databases, through SQLAlchemy.

Only `source` and `drivers` are imported from outside.
"""

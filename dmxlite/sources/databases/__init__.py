"""Databases, through SQLAlchemy. Only `source` is imported from outside."""

"""The catalog: structures, mining models and data sources, kept in memory or in a folder.

Nothing in it is changed in place. A statement makes a new snapshot, which is then published.
"""

"""The Python API: connections and their results."""

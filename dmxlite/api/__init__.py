"""The Python API: connections, their results, completion, help and the notebook magics."""

"""Files, databases and frames to Arrow batches, and batches to files and databases."""

"""Files and frames to Arrow batches."""

"""Plans to Arrow batches. Nothing here sees syntax."""

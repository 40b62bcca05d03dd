"""The mining algorithms, a folder each, and what they share."""

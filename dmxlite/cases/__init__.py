"""Rows to cases: declared types, holdout, buckets and the one encoder."""

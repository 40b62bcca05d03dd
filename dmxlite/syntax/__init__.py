"""Text to immutable nodes with spans, and back."""

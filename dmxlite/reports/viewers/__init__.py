"""The numbers behind the model viewers, read from content and capabilities."""

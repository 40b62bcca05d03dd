"""Linear regression: one least-squares formula for each target."""

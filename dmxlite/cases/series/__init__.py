"""Turning cases with a KEY TIME into the panel of series that a forecasting algorithm reads."""

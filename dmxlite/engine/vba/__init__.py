"""The VBA and Excel functions."""

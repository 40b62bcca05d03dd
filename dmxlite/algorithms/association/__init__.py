"""Microsoft_Association_Rules."""

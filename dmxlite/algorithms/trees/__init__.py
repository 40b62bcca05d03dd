"""Microsoft_Decision_Trees."""

"""The procedures that CALL reaches, each with its signature."""

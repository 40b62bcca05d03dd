"""The functions of DMX, each with its signature."""

"""Parsing DMX into immutable nodes that know their place in the text, and printing it again."""

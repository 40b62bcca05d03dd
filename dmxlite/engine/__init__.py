"""Nodes and a catalog to a typed plan. Every name and type error is raised here."""

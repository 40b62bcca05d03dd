"""Rows as text for people, shared by the shell, the notebook and a printed `Result`."""

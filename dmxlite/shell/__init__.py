"""The command line and the interactive shell. They reach the engine only through the public API."""

"""Sharing one prediction out among its inputs."""

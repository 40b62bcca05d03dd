"""Writes the files of COPY. `files` replaces a file safely, and each format has its own writer."""

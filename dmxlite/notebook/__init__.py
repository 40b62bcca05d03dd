"""The IPython extension that `%load_ext dmxlite` loads."""

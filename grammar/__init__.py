"""The DMX grammar, shipped as `dmxlite.grammar`."""

"""Reads files as tables. `lookup` finds a table's file, and `sources/formats/` names its reader."""

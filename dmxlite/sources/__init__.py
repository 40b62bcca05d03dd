"""Reads files, databases and DataFrames as Arrow batches, and writes batches for COPY.

Start with `rows`, which is what every source gives, and `locations`, which opens a data source.
`formats/` declares the file formats, which `files/` reads and `writers/` writes. `tsql/` runs a
query over files or DataFrames, and `values/` turns text into numbers and dates.
"""

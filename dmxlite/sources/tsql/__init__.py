"""Runs T-SQL over files and DataFrames: it is parsed, given SQL Server's types, and written anew
for DuckDB.

Nothing of a query's text reaches DuckDB but its values. What is not listed here is refused.

`select` is the way in, and `parser` makes `nodes`. `plain` runs a query that only picks and sorts
columns. Any other is translated by `queries`, `from_clause` and `expressions`, and run by
`computed`.
"""

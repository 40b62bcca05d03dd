"""T-SQL over files and frames: parsed, given SQL Server's types, and written anew for DuckDB.

Nothing of a query's text reaches DuckDB but its values. What is not listed here is refused.
"""

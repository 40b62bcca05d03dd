"""What a table's columns are fit for, judged from their values."""

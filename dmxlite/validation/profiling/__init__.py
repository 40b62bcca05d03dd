"""Judge from a bare table's values what each column is fit for, to suggest a structure."""

"""Turns what sources hold into values that the engine computes on.

`notation` knows how numbers and dates may be spelt, and `cells` judges a whole column of text by
it. `text_rows` applies that to sources whose columns have types. `arrays` and `objects` convert
Arrow's and Python's own values.
"""

"""Small tools that every layer may use: arrays, sorting, names, XML, and rows as text."""

"""The VBA and Excel functions. Importing a module here registers those that it declares."""

from dmxlite.binding.libraries import conversions, dates, logic, maths, text

__all__ = ["conversions", "dates", "logic", "maths", "text"]

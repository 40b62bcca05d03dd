"""The functions of DMX. Every module here is imported, and registers what it declares."""

from dmxlite.engine.binder.functions import FUNCTIONS, bind_call
from dmxlite.runtime.imports import import_modules

__all__ = ["FUNCTIONS", "bind_call"]

import_modules(__name__)

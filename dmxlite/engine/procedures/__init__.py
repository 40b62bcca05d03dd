"""The procedures that CALL runs. Every module here is imported, and registers what it declares."""

from dmxlite.engine.procedures.registry import PROCEDURES, bind_procedure
from dmxlite.runtime.imports import import_modules

__all__ = ["PROCEDURES", "bind_procedure"]

import_modules(__name__)

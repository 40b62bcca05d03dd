"""The rowsets under $SYSTEM. Every module here is imported, and registers what it declares."""

from dmxlite.engine.rowsets.registry import ROWSETS, bind_rowset
from dmxlite.runtime.imports import import_modules

__all__ = ["ROWSETS", "bind_rowset"]

import_modules(__name__)

"""The VBA and Excel functions. Every module here is imported, and registers what it declares."""

from dmxlite.runtime.imports import import_modules

import_modules(__name__)

"""The statements that are not queries. Every module here is imported, and registers its own.

A statement is a function from its node and a `Context` to an `Outcome`: the catalog's next
snapshot, which the caller publishes. COPY, which leaves the catalog alone, is called directly.
"""

from dmxlite.engine.statements.copy import run_copy
from dmxlite.engine.statements.registry import is_private, run_change
from dmxlite.runtime.imports import import_modules

__all__ = ["is_private", "run_change", "run_copy"]

import_modules(__name__)

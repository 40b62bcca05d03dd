"""Binds statements to plans, and runs the plans.

Its parts form layers, each of which imports only those below it:

- `statements`: the statements that change the catalog or write files.
- `select`: picks what binds a SELECT, a CALL or a source.
- `procedures`, then `rowsets`: what CALL reaches, and the rowsets under $SYSTEM.
- `functions` and `vba`: the functions that an expression can call.
- `query`: each thing that a SELECT can be FROM.
- `binder`: resolves the names and checks the types of expressions and clauses.
- `evaluator`: runs bound expressions and clauses on batches of rows. It sees no syntax.

The binder finds functions only through their registry. Every module of `functions` and `vba` is
imported here, and registers what it declares, so a new one needs no line in a list.
"""

from dmxlite.runtime.imports import import_modules

import_modules(f"{__name__}.functions")
import_modules(f"{__name__}.vba")

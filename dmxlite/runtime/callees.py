"""Compiles a kernel that another calls only as a part of that other.

Left to itself, Numba optimises each callee, wraps it for Python and makes machine code of it, and
then optimises it all over again inside each caller. That would double the first run.
"""

from copy import copy
from typing import Any

import numba
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


def callee_twin(compiled: Any) -> Any:
    """Return a twin of a compiled function that has no machine code, for other kernels to call."""
    options = compiled.targetoptions | {"no_cpython_wrapper": True}
    return numba.jit(compiled.py_func, pipeline_class=_CalleeCompiler, **options)


class _CalleeCompiler(Compiler):  # type: ignore[misc]
    def __init__(self, *arguments: Any, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self.state.library = _CalleeLibrary(self.state.targetctx.codegen(), "callee")


class _CalleeLibrary(JITCodeLibrary):  # type: ignore[misc]
    """Code that is only ever linked into a caller's, and optimised there."""

    def __init__(self, codegen: Any, name: str) -> None:
        # Only a kernel that handles Python's objects needs an environment.
        unlinked = copy(codegen)
        unlinked.set_env = lambda name, environment: None
        super().__init__(unlinked, name)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0

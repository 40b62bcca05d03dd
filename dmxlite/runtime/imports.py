"""Importing a package's own modules by discovery, and optional libraries with a helpful error."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pkgutil import iter_modules

from dmxlite.errors import NotSupportedError


def import_modules(package: str) -> None:
    """Import all of a package's modules, in order of name, so that a new one needs no listing."""
    for module in iter_modules(import_module(package).__path__, f"{package}."):
        import_module(module.name)


@contextmanager
def needing(extra: str, purpose: str) -> Iterator[None]:
    """Wrap the imports of an optional extra, so that a failure says how to install it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise NotSupportedError(
            f"{purpose} needs the package {error.name or error}, which is not installed",
            hint=f'run pip install "path/to/dmxlite[{extra}]", or '
            f'pip install "dmxlite[{extra}] @ git+<the URL you cloned>"; '
            f"under uv run, add --extra {extra}",
        ) from None
    except ImportError as error:
        raise NotSupportedError(
            f"{purpose} needs the package {error.name}, which is installed but cannot be loaded: "
            f"{error}",
            hint=f"install the system library that it names, or upgrade the extra {extra}",
        ) from None

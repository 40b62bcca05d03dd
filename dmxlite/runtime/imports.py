"""Optional libraries, and what to say when one is not installed.

Finding a package's modules, so that adding one needs no line in a list.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pkgutil import iter_modules

from dmxlite.errors import NotSupportedError


def import_modules(package: str) -> None:
    """In order of name."""
    for module in iter_modules(import_module(package).__path__, f"{package}."):
        import_module(module.name)


@contextmanager
def needing(extra: str, purpose: str) -> Iterator[None]:
    """Wraps imports of what the extra installs."""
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

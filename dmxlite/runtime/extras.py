"""Optional libraries, and what to say when one is not installed."""

from collections.abc import Iterator
from contextlib import contextmanager

from dmxlite.errors import NotSupportedError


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

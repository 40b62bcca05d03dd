"""Where the grammar and the samples are."""

from pathlib import Path

_PACKAGE = Path(__file__).parents[1]


def shipped_folder(name: str) -> Path:
    """Return a folder that lies inside an installed package, but beside it in a clone.

    Python that starts in a clone imports the clone's package, even if another is installed.
    """
    return _PACKAGE / name if (_PACKAGE / name).is_dir() else _PACKAGE.parent / name

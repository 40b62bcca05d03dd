"""Telling Wine from Windows, for the tests that need something that Wine lacks."""

import ctypes
import sys

UNDER_WINE = sys.platform == "win32" and hasattr(ctypes.windll.ntdll, "wine_get_version")

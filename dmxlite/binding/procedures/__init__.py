"""What CALL reaches. Importing a module here registers the procedures that it declares."""

from dmxlite.binding.procedures import (
    accuracy,
    charts,
    forecasts,
    graphs,
    influences,
    profiles,
    reports,
    rules,
    suggestions,
)
from dmxlite.binding.procedures.registry import PROCEDURES, bind_procedure

__all__ = [
    "PROCEDURES",
    "accuracy",
    "bind_procedure",
    "charts",
    "forecasts",
    "graphs",
    "influences",
    "profiles",
    "reports",
    "rules",
    "suggestions",
]

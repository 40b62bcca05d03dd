"""Chooses the driver for a URL, and knows the extra that installs it.

This loads without SQLAlchemy.
"""

import re
from importlib.util import find_spec

EXTRAS = {
    "mariadb+pymysql": "mysql",
    "mssql+mssqlpython": "sqlserver",
    "mssql+pyodbc": "sqlserver",
    "mysql+pymysql": "mysql",
    "postgresql+psycopg": "postgresql",
}
_ODBC_SETTING = re.compile(r"[?&](driver|dsn|odbc_connect)=", re.IGNORECASE)


def driver_of(url: str) -> str:
    """Return SQLAlchemy's name for the URL's dialect, with a default driver if it names none."""
    match scheme := url.strip().partition("://")[0]:
        case "postgres" | "postgresql":
            return "postgresql+psycopg"
        case "mssql":
            return "mssql+pyodbc" if _ODBC_SETTING.search(url) else "mssql+mssqlpython"
        case "mysql" | "mariadb" if not find_spec("MySQLdb"):  # SQLAlchemy's own choice.
            return f"{scheme}+pymysql"
    return scheme


def extra_for(url: str) -> str:
    """Return the extra of dmxlite that installs what this URL needs."""
    return EXTRAS.get(driver_of(url), "databases")

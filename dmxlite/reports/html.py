"""A report's data in one page, with the styles and scripts that draw it."""

from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs

from dmxlite.reports.files import SIGNATURE
from dmxlite.reports.room import Data, dumps, plain


def render(report: Data) -> str:
    environment = Environment(
        loader=PackageLoader(__package__, "page"), autoescape=True, undefined=StrictUndefined
    )
    environment.policies.update({"json.dumps_function": dumps, "json.dumps_kwargs": {}})
    has_charts = report.get("accuracy") or any("forecasts" in m["views"] for m in report["models"])
    return SIGNATURE + environment.get_template("report.html").render(
        title=report["title"],
        report=plain(report),
        styles=_joined("styles"),
        scripts=_joined("scripts"),
        charting=get_plotlyjs() if has_charts else "",
    )


def _joined(folder: str) -> str:
    """In order of name. The scripts share one scope."""
    parts = sorted((files(__package__) / "page" / folder).iterdir(), key=lambda part: part.name)
    return "\n".join(part.read_text("utf-8") for part in parts)

"""The report as one page, with no script and nothing to fetch."""

from base64 import b64encode
from collections.abc import Sequence

from jinja2 import Environment, PackageLoader

from knowsweep.report.panels import Picture, Section
from knowsweep.report.tables import Overview

_TEMPLATES = Environment(loader=PackageLoader("knowsweep.report", "."), autoescape=True, trim_blocks=True)
_TEMPLATES.filters["base64"] = lambda content: b64encode(content).decode()


def render_page(name: str, view: Overview, sections: Sequence[Section] = ()) -> str:
    figure = [Picture("The tables above, drawn", view.figure)] if view.figure else []
    return _TEMPLATES.get_template("page.html").render(name=name, view=view, figure=figure, sections=sections)

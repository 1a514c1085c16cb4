"""The run's `report.html`."""

from base64 import b64encode

from jinja2 import Environment, PackageLoader

from knowsweep.report.tables import Overview

_TEMPLATES = Environment(loader=PackageLoader("knowsweep.report", "."), autoescape=True)


def render_page(name: str, view: Overview) -> str:
    figure = b64encode(view.figure).decode()
    return _TEMPLATES.get_template("page.html").render(name=name, view=view, figure=figure)

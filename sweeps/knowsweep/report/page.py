"""The run's `report.html`."""

from collections.abc import Iterable, Sequence

from jinja2 import Environment, PackageLoader

from knowsweep.report.results import Result, Standings
from knowsweep.report.tables import overview

_TEMPLATES = Environment(loader=PackageLoader("knowsweep.report", "."), autoescape=True)


def render_page(name: str, results: Iterable[Result], headline: Sequence[str], standings: Standings) -> str:
    return _TEMPLATES.get_template("page.html").render(name=name, view=overview(results, headline, standings))

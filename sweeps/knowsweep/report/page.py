"""The run's `report.html`."""

from collections.abc import Sequence

from jinja2 import Environment, PackageLoader

from knowsweep.report.results import Result
from knowsweep.report.tables import leaderboards

_TEMPLATES = Environment(loader=PackageLoader("knowsweep.report", "."), autoescape=True)


def render_page(name: str, results: Sequence[Result], headline: Sequence[str]) -> str:
    return _TEMPLATES.get_template("page.html").render(
        name=name,
        boards=leaderboards(results, headline),
        failures=[result for result in results if result.status == "failed"],
    )

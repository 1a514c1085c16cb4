"""Renders a report as one HTML page, and its tables as Markdown and LaTeX. No cell is ever read as markup."""

import re
from base64 import b64encode
from collections.abc import Iterable, Sequence

from jinja2 import Environment, PackageLoader

from knowsweep.report.panels import Section, Table
from knowsweep.report.tables import Overview

_TEMPLATES = Environment(loader=PackageLoader("knowsweep.report", "."), autoescape=True, trim_blocks=True)
_TEMPLATES.filters["base64"] = lambda content: b64encode(content).decode()
_LATEX = str.maketrans(
    {
        **{each: f"\\{each}" for each in "#$%&_{}"},
        **{each: f"{{{each}}}" for each in "[]*`"},  # after \\, the first three would be its arguments
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        "→": r"$\to$",
    }
)


def markdown(tables: Sequence[Table]) -> str:
    def text(cell: str) -> str:
        # Underscores within a word are no markup, and metrics are full of them.
        return re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", _line(cell))

    def row(cells: Sequence[str]) -> str:
        return f"| {' | '.join(cells)} |\n"

    return "\n".join(
        f"## {text(table.title)}\n\n"
        + row([text(cell) for cell in table.header])
        + row([":--" if side == "l" else "--:" for side in _sides(table)])
        + "".join(row([text(cell) for cell in cells]) for cells in table.rows)
        for table in tables
    )


def latex(tables: Sequence[Table], name: str = "results") -> str:
    """The tables are labelled `tab:<name>-1` and so on."""
    label = re.sub(r"[^A-Za-z0-9]+", "-", name).strip("-")
    written = (_latex_table(table, f"tab:{label}-{number}") for number, table in enumerate(tables, 1))
    return "% Needs \\usepackage{booktabs}.\n" + "\n".join(written)


def _latex_table(table: Table, label: str) -> str:
    def text(cell: str) -> str:
        return _line(cell).translate(_LATEX)

    def row(cells: Iterable[str]) -> str:
        return " & ".join(cells) + " \\\\\n"

    cells = [[text(cell) for cell in each] for each in table.rows]
    for column, name in enumerate(table.header):
        if name in table.signs and len(cells) > 1:
            _embolden_best(cells, column, table.signs[name])
    return (
        f"\\begin{{table}}\n\\centering\n\\caption{{{text(table.caption or table.title)}}}\n"
        f"\\label{{{label}}}\n\\begin{{tabular}}{{{_sides(table)}}}\n\\toprule\n"
        f"{row(text(name.replace('_', ' ')) for name in table.header)}\\midrule\n"
        f"{''.join(map(row, cells))}\\bottomrule\n\\end{{tabular}}\n\\end{{table}}\n"
    )


def _embolden_best(rows: Sequence[list[str]], column: int, sign: int) -> None:
    """A cell counts by the number that it begins with. Where all are equal, none is the best."""
    numbers = [(row, found[0]) for row in rows if (found := re.match(r"-?[\d,]*\.?\d+", row[column]))]
    scores = [sign * float(number.replace(",", "")) for _, number in numbers]
    for (row, number), score in zip(numbers, scores, strict=True):
        if min(scores) < score == max(scores):
            row[column] = f"\\textbf{{{number}}}{row[column].removeprefix(number)}"


def _sides(table: Table) -> str:
    return ("l" * table.prose_columns).ljust(len(table.header), "r")


def _line(cell: str) -> str:
    return " ".join("".join(each if each.isprintable() else " " for each in cell).split())


def render_page(name: str, view: Overview, sections: Sequence[Section] = ()) -> str:
    figure = [view.figure] if view.figure else []
    return _TEMPLATES.get_template("page.html").render(name=name, view=view, figure=figure, sections=sections)

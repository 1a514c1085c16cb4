"""Renders a report as one HTML page, and its tables as Markdown and LaTeX. No cell is ever read as markup."""

import re
from base64 import b64encode
from collections.abc import Sequence

from jinja2 import Environment, PackageLoader

from knowsweep.report.panels import Picture, Section, Table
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


def latex(tables: Sequence[Table]) -> str:
    def row(cells: Sequence[str]) -> str:
        return " & ".join(_line(cell).translate(_LATEX) for cell in cells) + " \\\\\n"

    return "% Needs \\usepackage{booktabs}.\n" + "\n".join(
        f"\\begin{{table}}\n\\centering\n\\caption{{{_line(table.title).translate(_LATEX)}}}\n"
        f"\\begin{{tabular}}{{{_sides(table)}}}\n\\toprule\n{row(table.header)}\\midrule\n"
        f"{''.join(map(row, table.rows))}\\bottomrule\n\\end{{tabular}}\n\\end{{table}}\n"
        for table in tables
    )


def _sides(table: Table) -> str:
    return ("l" * table.prose_columns).ljust(len(table.header), "r")


def _line(cell: str) -> str:
    return " ".join("".join(each if each.isprintable() else " " for each in cell).split())


def render_page(name: str, view: Overview, sections: Sequence[Section] = ()) -> str:
    figure = [Picture("The tables above, drawn", view.figure)] if view.figure else []
    return _TEMPLATES.get_template("page.html").render(name=name, view=view, figure=figure, sections=sections)

"""Tables as Markdown and LaTeX. No cell is ever read as markup."""

import re
from collections.abc import Sequence

from knowsweep.report.panels import Table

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

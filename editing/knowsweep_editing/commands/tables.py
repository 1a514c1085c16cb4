"""Prints users' text in a table."""

from collections.abc import Sequence

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text


def print_table(headings: Sequence[str], rows: Sequence[Sequence[str]], caption: str | None = None) -> None:
    """A column with nothing in it is left out, and so is a table."""
    shown = [place for place in range(len(headings)) if any(row[place] for row in rows)]
    columns = (Column(headings[place], overflow="fold") for place in shown)
    table = Table(*columns, show_lines=True, caption=caption)
    for row in rows:
        table.add_row(*(Text(row[place].replace("\x1b", "\ufffd")) for place in shown))
    if shown:
        Console().print(table)

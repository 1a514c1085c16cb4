"""Reads the edits that a caller gives, as rows or as a file."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from knowsweep.errors import InputError
from knowsweep.io.rows import Pairs
from knowsweep_editing.data.cases import Case
from knowsweep_editing.data.reader import read_case, read_cases

type Rows = Iterable[Mapping[str, Any] | str | Case] | Path | str


def case_of(prompt: str, target: str, subject: str | None, **probes: Any) -> Case:
    return _read({"prompt": prompt, "target": target, "subject": subject, **probes})


def cases_of(rows: Rows) -> list[Case]:
    """A text by itself names a file. Among rows, it is a statement."""
    if isinstance(rows, str | Path):
        return read_cases(Path(rows).expanduser())
    listed = [{"statement": row} if isinstance(row, str) else row for row in rows]
    if not (cases := [_read(row, f"edit {number}, ") for number, row in enumerate(listed, 1)]):
        raise InputError("There are no edits to make.")
    return cases


def _read(row: Mapping[str, Any] | Case, where: str = "") -> Case:
    if isinstance(row, Case):
        return row
    case, faults = read_case("", Pairs(row.items()) if isinstance(row, Mapping) else [row])
    if not case:
        raise InputError("\n".join(where + fault for fault in faults or ["The prompt is empty."]))
    if case.requests[1:]:
        raise InputError(f"{where}field prompt: must be text. Give each edit a row of its own.")
    return case

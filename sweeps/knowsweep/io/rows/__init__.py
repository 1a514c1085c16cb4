"""Rows of named fields from JSON, JSON Lines, CSV, TSV, XLSX or Parquet, with every value as it was typed."""

from pathlib import Path

from knowsweep.errors import InputError
from knowsweep.io.files import format_of
from knowsweep.io.rows.objects import json_rows
from knowsweep.io.rows.tables import ImpliedHeader, IsHeader, table_rows
from knowsweep.io.rows.values import MAX_FILE_BYTES as MAX_FILE_BYTES
from knowsweep.io.rows.values import Pairs as Pairs
from knowsweep.io.rows.values import Rows as Rows

SUFFIXES = (".json", ".jsonl", ".csv", ".tsv", ".xlsx", ".parquet")
_TABLES = (".csv", ".tsv", ".sif", ".hpoa", ".xlsx")


def read_rows(
    path: Path,
    is_header: IsHeader,
    columns: str,
    implied: ImpliedHeader | None = None,
    any_size: bool = False,
) -> Rows:
    """Read the file's numbered rows. A table starts at the first row whose plain names satisfy `is_header`.

    Failing that, it starts at the first row for which a header is `implied`, or the error asks for `columns`.
    A caller that keeps no rows may ask for `any_size` of the formats that stream: CSV, TSV and Parquet.
    """
    if not path.is_file():
        raise InputError(f"{path} does not exist.")
    if format_of(path) in _TABLES:
        return table_rows(path, is_header, columns, implied, any_size)
    if format_of(path) == ".parquet":
        from knowsweep.io.rows.parquet import parquet_rows  # noqa: PLC0415 (pyarrow is slow to import)

        return parquet_rows(path, any_size)
    return json_rows(path)

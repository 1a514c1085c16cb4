"""Parquet, as the Hugging Face hub and pandas write it."""

import json
from itertools import count
from pathlib import Path
from typing import Any

import pyarrow
from pyarrow.parquet import ParquetFile

from knowsweep.errors import InputError
from knowsweep.io.files import open_bytes, reading
from knowsweep.io.rows.values import Pairs, Rows, as_written, check_size


def parquet_rows(path: Path, any_size: bool) -> Rows:
    numbers, size = count(1), 0
    with reading(path), open_bytes(path) as stream:
        try:
            file = ParquetFile(stream)
            names, classes = file.schema_arrow.names, _classes(file.schema_arrow.metadata or {})
            for batch in file.iter_batches(batch_size=256, use_threads=False):
                size += batch.nbytes
                check_size(path, 0 if any_size else size)
                columns = [_values(batch[at], classes.get(name)) for at, name in enumerate(names)]
                for row in zip(*columns, strict=True):
                    yield next(numbers), Pairs(zip(names, row, strict=True))
        except (pyarrow.ArrowException, ValueError, KeyError, OverflowError) as error:
            raise InputError(f"{path} cannot be read as Parquet: {error}") from None


def _classes(metadata: dict[bytes, bytes]) -> dict[str, dict[int, str]]:
    """Return each column's class names by number. The hub stores only the numbers in the rows."""
    features = json.loads(metadata.get(b"huggingface", "{}")).get("info", {}).get("features", {})
    return {
        column: dict(enumerate(feature["names"]))
        for column, feature in features.items()
        if isinstance(feature, dict) and feature.get("_type") == "ClassLabel"
    }


def _values(column: Any, classes: dict[int, str] | None) -> list[Any]:
    if column.type == "float32":  # widened directly, 0.1 would be 0.100000001490116
        column = column.cast("string").cast("float64")
    values = column.to_pylist(maps_as_pydicts="strict")
    return [as_written(classes.get(each, each) if classes else each) for each in values]

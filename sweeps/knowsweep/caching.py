"""`knowsweep cache`: lists and cleans the cache folder."""

import time
from collections.abc import Sequence
from pathlib import Path

from knowsweep.errors import InputError, alternatives
from knowsweep.io.artefacts import PAID, ArtefactCache, cache_folder


def list_cache(named: Sequence[str], older_than_days: float) -> None:
    kinds = _chosen(named, older_than_days)
    width = max(map(len, kinds), default=0)
    for kind, files in kinds.items():
        print(
            f"{kind:<{width}}  {len(files):>7} items  {_megabytes(files):>10}" + "  paid for" * (kind == PAID)
        )
    print(f"{_megabytes([file for files in kinds.values() for file in files])} in {cache_folder()}")


def clean_cache(named: Sequence[str], older_than_days: float) -> None:
    """Replies that were paid for go only when they are named."""
    kinds = _chosen(named, older_than_days)
    spared = not named and bool(kinds.pop(PAID, None))
    files = [file for files in kinds.values() for file in files]
    size = _megabytes(files)
    for file in files:
        file.unlink(missing_ok=True)
    kept = f" Kept what was paid for; `knowsweep cache clean '{PAID}'` removes it."
    print(f"Removed {len(files)} items, {size}." + kept * spared)


def _chosen(named: Sequence[str], older_than_days: float) -> dict[str, list[Path]]:
    kinds, limit = _files(), time.time() - older_than_days * 86_400
    for kind in named:
        if kind not in kinds:
            raise InputError(
                f"The cache holds no {kind}. {alternatives(kind, kinds) if kinds else ''}".strip()
            )
    return {kind: [file for file in kinds[kind] if file.stat().st_mtime <= limit] for kind in named or kinds}


def _files() -> dict[str, list[Path]]:
    """Only what knowsweep wrote, since KNOWSWEEP_CACHE may name a folder that holds more."""
    kinds = {
        each.name: list(each.glob("*.safetensors")) for each in sorted(ArtefactCache().folder.glob("*/"))
    }
    kinds["download"] = list(cache_folder().glob(f"datasets/{'[0-9a-f]' * 16}/*.json"))
    return {kind: files for kind, files in kinds.items() if files}


def _megabytes(files: Sequence[Path]) -> str:
    return f"{sum(file.stat().st_size for file in files) / 1e6:.1f} MB"

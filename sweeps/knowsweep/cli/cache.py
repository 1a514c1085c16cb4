"""`knowsweep cache`: lists and cleans the cache. Replies that were paid for go only when they are named."""

import time
from collections.abc import Sequence
from pathlib import Path

from knowsweep.errors import InputError, alternatives
from knowsweep.io.artefacts import PAID, ArtefactCache, cache_folder


def cache(action: str, kinds: Sequence[str], older_than: float) -> None:
    held, limit = _files(), time.time() - older_than * 86_400
    for kind in kinds:
        if kind not in held:
            raise InputError(f"The cache holds no {kind}. {alternatives(kind, held) if held else ''}".strip())
    chosen = {kind: [file for file in held[kind] if file.stat().st_mtime <= limit] for kind in kinds or held}
    spared = action == "clean" and not kinds and bool(chosen.pop(PAID, None))
    files = [file for each in chosen.values() for file in each]
    size = _megabytes(files)
    if action == "list":
        width = max(map(len, chosen), default=0)
        for kind, own in chosen.items():
            note = "  paid for" * (kind == PAID)
            print(f"{kind:<{width}}  {len(own):>7} items  {_megabytes(own):>10}{note}")
        print(f"{size} in {cache_folder()}")
        return
    for file in files:
        file.unlink(missing_ok=True)
    kept = f" Kept what was paid for; `knowsweep cache clean '{PAID}'` removes it."
    print(f"Removed {len(files)} items, {size}." + kept * spared)


def _files() -> dict[str, list[Path]]:
    """Find only what knowsweep wrote, since KNOWSWEEP_CACHE may name a folder that holds more."""
    kinds = {each.name: [*each.glob("*.safetensors")] for each in sorted(ArtefactCache().folder.glob("*/"))}
    kinds["download"] = list(cache_folder().glob(f"datasets/{'[0-9a-f]' * 16}/*.json"))
    return {kind: files for kind, files in kinds.items() if files}


def _megabytes(files: Sequence[Path]) -> str:
    return f"{sum(file.stat().st_size for file in files) / 1e6:.1f} MB"

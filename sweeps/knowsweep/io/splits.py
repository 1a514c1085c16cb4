"""Which file holds a split, and which of its records do. A split with no file is cut from another."""

import re
import sys
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal, get_args

from knowsweep.errors import InputError
from knowsweep.io.files import digest, file_digest, format_of, seed_from
from knowsweep.io.rows import SUFFIXES

SplitName = Literal["train", "valid", "test"]
SPLITS: tuple[SplitName, ...] = get_args(SplitName)
OWN = "own"  # in tables, the name of a user's data: a file's name must not reach W&B
_FIFTHS: tuple[SplitName, ...] = ("train", "train", "train", "valid", "test")
_SPLIT_WORDS: dict[SplitName, set[str]] = {
    "train": {"train", "training"},
    "valid": {"valid", "validation", "val", "dev"},
    "test": {"test", "testing"},
}


class EmptySplitError(InputError):
    """The hash gave a split none of a small file's records."""


def split_by_hash(text: str, shares: tuple[SplitName, ...] = _FIFTHS) -> SplitName:
    """Assign a split by the text alone, so that a repeated text never lands in two."""
    return shares[seed_from("split", text) % len(shares)]


@dataclass(frozen=True)
class Source:
    """Says which records of `file` make up one split."""

    file: Path
    split: SplitName | Literal["all"]  # what they really are, which a whole file's name decides
    shares: tuple[SplitName, ...] = ()  # the file's equal parts, if it is cut
    is_shared: bool = False  # its name, or the user, gave it to several splits

    def holds(self, text: str) -> bool:
        return not self.shares or split_by_hash(text, self.shares) == self.split

    def select[T](self, records: Iterable[T], text: Callable[[T], str], what: str) -> list[T]:
        if held := [record for record in records if self.holds(text(record))]:
            return held
        raise EmptySplitError(f"{self.file} has too few {what} to cut a {self.split} split from. Supply one.")

    def checksum(self) -> str:
        return digest(file_digest(self.file), self.shares) if self.is_shared else file_digest(self.file)


def find_splits(path: Path, named: Mapping[SplitName, Path] | None = None) -> dict[SplitName, Path]:
    """Find the file of each split that is not already `named`. A lone file stands as the train split."""
    named = named or {}
    if path.is_file():
        return {"train": path, **named}
    found = {name: named.get(name) or _file_of(name, path) for name in SPLITS}
    if not any(found.values()):
        raise InputError(f"{path} holds no file with train, dev, valid or test in its name.")
    return {name: file for name, file in found.items() if file}


def source_of(split: SplitName, files: Mapping[SplitName, Path], hold_out: Collection[SplitName]) -> Source:
    """Choose a split's file and its share of it. `hold_out` are the splits that the run keeps apart.

    A split that has no file is cut from the first one that has. With no `hold_out`, a lone file is whole.
    """
    donor = next(name for name in SPLITS if name in files)
    file = files.get(split, files[donor])
    owners = [name for name in SPLITS if name in files and files[name].resolve() == file.resolve()]
    if not hold_out and len(files) == 1:
        names = _splits_in_name(file)
        return Source(file.resolve(), names[0] if len(names) == 1 else "all")
    if not hold_out and owners == [split]:
        return Source(file.resolve(), split)
    missing = {"valid", "test", split, *hold_out} - set(files) if donor in owners else set()
    shares = tuple(name if name in {*owners, *missing} else owners[0] for name in _FIFTHS)
    if owners == ["valid", "test"] and not missing:
        shares = ("valid", "test")
    return Source(file.resolve(), split, shares, is_shared=len(owners) > 1)


def without_repeats[T](
    records: Sequence[T], held_out: Iterable[T], key: Callable[[T], Hashable], reason: str, where: str = ""
) -> list[T]:
    """Leave out the records that share a `key` with one of `held_out`, and tell the user how many and why."""
    seen = set(map(key, held_out))
    kept = [record for record in records if key(record) not in seen]
    fact = f"{where}{len(records) - len(kept)} of {len(records)} {reason}"
    if not kept:
        raise InputError(f"{fact}. Give each split its own.")
    if len(kept) < len(records):
        print_once(f"{fact}, and are left out here.")
    return kept


@cache  # a sweep plans many trials on the same files
def print_once(message: str) -> None:
    print(message, file=sys.stderr)


def _splits_in_name(file: Path) -> list[SplitName]:
    return [name for name in SPLITS if _SPLIT_WORDS[name] & set(re.findall("[a-z]+", file.stem.lower()))]


def _file_of(split: SplitName, folder: Path) -> Path | None:
    """Find a split's file by name. `test.json` wins over `test_results.json`; other ties are refused."""
    tables = (file for file in folder.glob("[!.~]*") if format_of(file) in SUFFIXES)  # not hidden or locks
    found = sorted(file for file in tables if split in _splits_in_name(file) and file.is_file())
    best = [file for file in found if file.name.lower().partition(".")[0] in _SPLIT_WORDS[split]] or found
    if len(best) > 1:
        raise InputError(f"{folder} holds both {best[0].name} and {best[1].name} as {split}. Keep one.")
    if others := [file.name for file in found if file not in best]:
        print_once(f"{folder}: the {split} split is {best[0].name}, and not {' or '.join(others)}.")
    return best[0] if best else None

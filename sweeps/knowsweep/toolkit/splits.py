"""Which file holds a split, and which of its records do. A split with no file is cut from another."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Literal, get_args

from knowsweep.errors import InputError
from knowsweep.toolkit.files import seed_from
from knowsweep.toolkit.rows import SUFFIXES

SplitName = Literal["train", "valid", "test"]
SPLITS: tuple[SplitName, ...] = get_args(SplitName)
_FIFTHS: tuple[SplitName, ...] = ("train", "train", "train", "valid", "test")


def cut_of(text: str) -> SplitName:
    """By the text alone, so that a repeated one never lands in two splits."""
    return _FIFTHS[seed_from("split", text) % len(_FIFTHS)]


def file_in(folder: Path, is_named: Callable[[str], bool]) -> Path | None:
    """The one file of rows whose stem, in lower case, is wanted. JSON wins over copies in other formats."""
    found = sorted(
        file for file in folder.iterdir() if is_named(file.stem.lower()) and file.suffix.lower() in SUFFIXES
    )
    found = [file for file in found if file.suffix.lower() == ".json"] or found
    if len(found) > 1:
        raise InputError(f"{folder} holds both {found[0].name} and {found[1].name}. Keep one.")
    return found[0] if found else None


def source_of(
    split: SplitName, files: Mapping[SplitName, Path], training: bool
) -> tuple[Path, set[SplitName]] | None:
    """The file that holds `split`, and which of its cuts do. The first file gives up the missing splits."""
    missing = {name for name in SPLITS if training or name != "train"} - set(files)
    if not files or split not in {*files, *missing}:
        return None
    donor = next(name for name in SPLITS if name in files)
    if split not in files:
        return files[donor], {split}
    return files[split], {name for name in SPLITS if split != donor or name not in missing}

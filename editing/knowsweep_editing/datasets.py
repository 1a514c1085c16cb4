"""From a dataset's settings to its splits: finding, downloading, cutting and shuffling."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from operator import eq
from pathlib import Path
from typing import Literal

from pydantic import PositiveInt

from knowsweep.errors import InputError
from knowsweep.settings import Settings
from knowsweep.toolkit.artefacts import cache_folder
from knowsweep.toolkit.files import digest, file_digest
from knowsweep.toolkit.splits import SPLITS, SplitName, cut_of, file_in, source_of
from knowsweep.toolkit.words import folded
from knowsweep_editing.cases import Case, Probe
from knowsweep_editing.editors.base import Splits
from knowsweep_editing.reader import read_cases

SAMPLE = Path(__file__).parent / "sample"


class Checksums(Settings):
    """SHA-256 of each downloaded file, where it is known."""

    train: str | None = None
    valid: str | None = None
    test: str | None = None


class DatasetSettings(Settings):
    """Cases come from `path`, else from `url`, or for the `sample` from the package."""

    name: str
    path: Path | None = None
    url: str | None = None
    checksums: Checksums = Checksums()
    split: SplitName = "valid"
    limit: PositiveInt | None = None
    instruction: str = ""
    max_target_tokens: PositiveInt = 200


@dataclass(frozen=True)
class Split:
    cases: list[Case]  # in one fixed shuffle, since the published files are sorted by topic
    checksum: str


def load_split(dataset: DatasetSettings, split: SplitName, searching: bool, training: bool = False) -> Split:
    """Neither a search nor a trained editor may see the cases that it reports, so both cut a lone file."""
    if not (dataset.path or dataset.url or dataset.name == "sample"):
        raise InputError(f"Point dataset.path at your copy of {dataset.name}.")
    path = dataset.path or (_download(dataset.url, dataset, split) if dataset.url else SAMPLE)
    path = path.expanduser().resolve()
    keep: set[SplitName] = set(SPLITS)
    if path.is_dir():
        path, keep = _in_folder(path, split, training)
    elif not path.is_file():
        raise InputError(f"dataset.path={dataset.path} does not exist.")
    elif (searching or training) and dataset.path:
        keep = {split}
    cases = [case for case in read_cases(path) if cut_of(case.request.prompt.text) in keep]
    if not cases:
        raise InputError(f"{path} has too few prompts to cut a {split} split from. Supply {split}.json.")
    cases.sort(key=lambda case: digest(case.request.prompt.text, case.request.target))
    return Split(cases, file_digest(path))


def editor_splits(load: Callable[[SplitName], Sequence[Case]], scored: SplitName) -> Splits:
    def split(name: Literal["train", "valid", "unseen"]) -> Sequence[Case]:
        if name != "unseen":
            return load(name)
        if scored == "train":
            raise InputError("This editor learns from the train split. Score it on valid or test.")
        return without_text_of([*load("test"), *(load("valid") if scored == "valid" else ())], load("train"))

    return split


def without_text_of(held_out: Sequence[Case], cases: Sequence[Case]) -> list[Case]:
    """Leaves out each probe that shares a prompt or subject with any field of `held_out`, in any letter case.

    If that is the request, the whole case goes.
    """
    probes = (probe for case in held_out for probe in case.probes)
    fields = (text for each in probes for text in (each.prompt.text, each.prompt.subject, each.continuation))
    seen = {folded(text) for text in fields if text}

    def is_new(probe: Probe) -> bool:
        return seen.isdisjoint(map(folded, (probe.prompt.text, probe.prompt.subject or "")))

    return [
        case.model_copy(update={"probes": tuple(filter(is_new, case.probes))})
        for case in cases
        if is_new(case.probes[0])
    ]


def _in_folder(folder: Path, split: SplitName, training: bool) -> tuple[Path, set[SplitName]]:
    files = {name: file for name in SPLITS if (file := file_in(folder, partial(eq, name)))}
    if not (source := source_of(split, files, training)):
        raise InputError(f"{folder} holds no {split}.json. Name the files train, valid and test.")
    return source


def _download(url: str, dataset: DatasetSettings, split: SplitName) -> Path:
    import pooch

    address, checksum = f"{url}/{split}.json", getattr(dataset.checksums, split)
    folder = cache_folder() / "datasets" / digest(url)[:16]
    try:
        return Path(pooch.retrieve(address, checksum, f"{split}.json", folder))
    except (OSError, ValueError) as error:
        raise InputError(
            f"Could not download {address}: {error}\nTo read a local copy, set dataset.path to its folder."
        ) from None

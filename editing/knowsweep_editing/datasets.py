"""From a dataset's settings to its splits: finding, downloading, cutting and shuffling."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from pydantic import PositiveInt

from knowsweep.errors import InputError
from knowsweep.settings import Settings
from knowsweep.toolkit.artefacts import cache_folder
from knowsweep.toolkit.files import digest, file_digest, seed_from
from knowsweep.toolkit.rows import SUFFIXES
from knowsweep_editing.cases import Case
from knowsweep_editing.reader import read_cases

SplitName = Literal["train", "valid", "test"]
SAMPLE = Path(__file__).parent / "sample"
_FIFTHS: tuple[SplitName, ...] = ("train", "train", "train", "valid", "test")


class Checksums(Settings):
    """SHA-256 of each downloaded file, where it is known."""

    train: str | None = None
    valid: str | None = None
    test: str | None = None


class DatasetSettings(Settings):
    """Cases come from `path`, else from `url`, else from the sample in the package."""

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
    path = dataset.path or (_download(dataset.url, dataset, split) if dataset.url else SAMPLE)
    path = path.expanduser().resolve()
    keep: set[SplitName] = set(_FIFTHS)
    if path.is_dir():
        path, keep = _in_folder(path, split, training)
    elif not path.is_file():
        raise InputError(f"dataset.path={dataset.path} does not exist.")
    elif (searching or training) and dataset.path:
        keep = {split}
    cases = [case for case in read_cases(path) if _cut(case) in keep]
    if not cases:
        raise InputError(f"{path} has too few prompts to cut a {split} split from. Supply {split}.json.")
    cases.sort(key=lambda case: digest(case.request.prompt.text, case.request.target))
    return Split(cases, file_digest(path))


def _cut(case: Case) -> SplitName:
    return _FIFTHS[seed_from("split", case.request.prompt.text) % len(_FIFTHS)]


def _in_folder(folder: Path, split: SplitName, training: bool) -> tuple[Path, set[SplitName]]:
    """The file that holds `split`, and which of its cuts do. The first file gives up the missing splits."""
    files = {}
    for name in get_args(SplitName):
        found = sorted(
            file for file in folder.iterdir() if file.stem.lower() == name and file.suffix.lower() in SUFFIXES
        )
        found = [file for file in found if file.suffix.lower() == ".json"] or found
        if len(found) > 1:
            raise InputError(f"{folder} holds both {found[0].name} and {found[1].name}. Keep one.")
        if found:
            files[name] = found[0]
    missing = {name for name in get_args(SplitName) if training or name != "train"} - set(files)
    if not files or split not in {*files, *missing}:
        raise InputError(f"{folder} holds no {split}.json. Name the files train, valid and test.")
    donor = next(iter(files))
    if split not in files:
        return files[donor], {split}
    return files[split], {name for name in _FIFTHS if split != donor or name not in missing}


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

"""From a dataset's settings to its splits: finding, downloading, cutting and shuffling."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

from pydantic import PositiveInt, field_validator

from knowsweep.errors import InputError
from knowsweep.io.artefacts import cache_folder
from knowsweep.io.files import digest
from knowsweep.io.splits import OWN, SPLITS, EmptySplitError, Source, SplitName, find_splits, source_of
from knowsweep.io.words import folded
from knowsweep.presets import presets
from knowsweep.settings import Settings, preset
from knowsweep_editing.data.cases import Case, Probe
from knowsweep_editing.data.reader import read_cases

SAMPLE = Path(__file__).parent / "sample"

# What an editor may learn from. The train split shares no text with the test split or the scored one.
type Splits = Callable[[Literal["train", "valid"]], Sequence[Case]]
type _Loader = Callable[[SplitName], Sequence[Case]]


class Checksums(Settings):
    train: str | None = None
    valid: str | None = None
    test: str | None = None


class DatasetSettings(Settings):
    """Cases come from `path`, else from `url`, or for the `sample` from the package."""

    name: str
    path: Path | None = None
    url: str | None = None
    checksums: Checksums = Checksums()  # the SHA-256 of each download, where it is known
    split: SplitName = "valid"
    limit: PositiveInt | None = None
    instruction: str = ""
    max_target_tokens: PositiveInt = 200
    # Kept apart from the other splits, and cut out of them if need be: train for an editor that learns, and
    # test for a search. Without any, a lone file is used whole.
    hold_out: tuple[SplitName, ...] = ()
    train: str | None = None  # a preset or a path that editors learn from, in place of this dataset
    columns: tuple[tuple[str, str | tuple[str, ...]], ...] = ()  # as pairs, so that settings can be hashed

    @field_validator("columns", mode="before")
    @classmethod
    def _as_pairs(cls, columns: object) -> object:
        return tuple(columns.items()) if isinstance(columns, Mapping) else columns

    def holding_out(self, *names: SplitName) -> DatasetSettings:
        hold_out = tuple(name for name in SPLITS if name in (*names, *self.hold_out))
        return self.model_copy(update={"hold_out": hold_out})

    def source(self, split: SplitName) -> Source:
        if self.url and not self.path:
            return Source(_download(self.url, self, split), split)
        if not self.path and self.name != "sample":
            raise InputError(f"Point dataset.path at your copy of {self.name}.")
        if not (path := (self.path or SAMPLE).expanduser().resolve()).exists():
            raise InputError(f"dataset.path={self.path} does not exist.")
        return source_of(split, find_splits(path), self.hold_out)

    def title(self, split: Split) -> str:
        """Name the dataset in tables. A preset whose files are known does not lend its name to others."""
        known = self.checksums.model_dump().values()
        has_known_files = self.name in presets("dataset") and (self.name == "sample" or any(known))
        return OWN if self.path and has_known_files and split.checksum not in known else self.name


@dataclass(frozen=True)
class Split:
    cases: list[Case]  # in one fixed shuffle, since the published files are sorted by topic
    name: str  # as `Source.split`
    checksum: str


def named_dataset(name: str | Path) -> DatasetSettings:
    """Takes a preset's name or a path."""
    known = preset("dataset", str(name)) if name in presets("dataset") else {"name": "own", "path": name}
    return DatasetSettings.parse(known, "dataset")


def load_split(dataset: DatasetSettings, split: SplitName) -> Split:
    source = dataset.source(split)
    read = read_cases(source.file, dict(dataset.columns))
    cases = source.select(read, lambda case: case.request.prompt.text, "prompts")
    cases.sort(key=lambda case: digest(case.request.prompt.text, case.request.target))
    return Split(cases, source.split, source.checksum())


def editor_splits(load: _Loader, scored: SplitName, trains: bool, training: _Loader | None = None) -> Splits:
    """Give an editor splits that share no text with the test split, nor its train split with `scored`.

    With `training`, they come from that other dataset.
    """

    @cache
    def split(name: Literal["train", "valid"]) -> Sequence[Case]:
        if name == "valid" and not trains:
            return (training or load)(name)
        if scored == "train" and not training:
            raise InputError("This editor learns from the train split. Score it on valid or test.")
        source: SplitName = "valid" if name == "valid" else "train"
        held_out = list(load(scored)) if training or (source, scored) == ("train", "valid") else []
        with suppress(EmptySplitError):
            held_out += load("test")
        if not (cases := _without_text_of(held_out, (training or load)(source))):
            raise InputError(
                f"This editor learns from the {source} split, where every case shares its prompt or subject "
                "with one that it is tested on. Add others."
            )
        return cases

    return split


def _without_text_of(held_out: Sequence[Case], cases: Sequence[Case]) -> list[Case]:
    """Drop each probe whose prompt or subject is any text of `held_out`. A request takes its case along."""
    probes = (probe for case in held_out for probe in case.all_probes)
    fields = (text for each in probes for text in (each.prompt.text, each.prompt.subject, each.continuation))
    seen = {folded(text) for text in fields if text}

    def is_new(probe: Probe) -> bool:
        return seen.isdisjoint(map(folded, (probe.prompt.text, probe.prompt.subject or "")))

    kept = (case for case in cases if is_new(case.probes[0]))
    return [
        case.model_copy(
            update={name: tuple(filter(is_new, getattr(case, name))) for name in ("probes", "use")}
        )
        for case in kept
    ]


def _download(url: str, dataset: DatasetSettings, split: SplitName) -> Path:
    import pooch  # noqa: PLC0415 (it imports requests, and a local file needs no download)

    address, checksum = f"{url}/{split}.json", getattr(dataset.checksums, split)
    folder = cache_folder() / "datasets" / digest(url)[:16]
    try:
        return Path(pooch.retrieve(address, checksum, f"{split}.json", folder))
    except (OSError, ValueError) as error:
        raise InputError(
            f"Could not download {address}: {error}\nTo read a local copy, set dataset.path to its folder."
        ) from None

"""From a dataset's settings to its splits of questions."""

import re
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

from pydantic import NonNegativeInt, PositiveInt, model_validator

from knowsweep.errors import InputError
from knowsweep.settings import Settings
from knowsweep.toolkit.choice.answers import AnswerStyle
from knowsweep.toolkit.choice.questions import Question
from knowsweep.toolkit.choice.reader import read_questions
from knowsweep.toolkit.files import digest, file_digest
from knowsweep.toolkit.splits import SPLITS, SplitName, cut_of, file_in, source_of

SAMPLE = Path(__file__).parent / "sample"
_NAMES = {"train": {"train"}, "valid": {"valid", "validation", "val", "dev"}, "test": {"test"}}


class SplitFiles(Settings):
    train: Path | None = None
    valid: Path | None = None
    test: Path | None = None


class QuestionSettings(Settings):
    name: str
    path: Path | None = None  # the sample by default
    files: SplitFiles = SplitFiles()
    answers: AnswerStyle | None = None
    split: SplitName = "valid"
    limit: PositiveInt | None = None
    train_limit: PositiveInt | None = None
    train_seed: NonNegativeInt = 0
    valid_limit: PositiveInt | None = None

    @model_validator(mode="before")
    @classmethod
    def _not_edits(cls, given: Any) -> Any:
        if isinstance(given, dict) and "max_target_tokens" in given:
            raise ValueError(f"{given.get('name')} holds edits. Choose one of questions, such as medqa")
        return given

    def split_files(self) -> dict[SplitName, Path]:
        """A lone file stands as the train split."""
        path = (self.path or SAMPLE).expanduser()
        named = {name: path / file.expanduser() for name in SPLITS if (file := getattr(self.files, name))}
        if path.is_file():
            return {"train": path, **named}
        if not path.is_dir() and len(named) < len(SPLITS):
            raise InputError(f"dataset.path={path} does not exist. Point it at your copy of {self.name}.")
        files = {name: named.get(name) or file_in(path, partial(_is_named, name)) for name in SPLITS}
        return {name: file for name, file in files.items() if file}


def _is_named(split: SplitName, stem: str) -> bool:
    return bool(_NAMES[split] & set(re.findall("[a-z]+", stem)))


@dataclass(frozen=True, eq=False)
class Split:
    """Equal only to itself, so that it is a cheap key for what is derived from it."""

    questions: tuple[Question, ...]
    checksum: str  # of its file
    content: str


class Library:
    """Reads each file once, since a sweep plans many trials on the same ones."""

    def __init__(self) -> None:
        self._read, self._split = cache(read_questions), cache(self._cut)

    def for_training(self, dataset: QuestionSettings) -> tuple[Split, Split]:
        """The questions to learn from, and those that say when to stop."""
        splits = (
            self._get(dataset, "train", dataset.train_limit, dataset.train_seed),
            self._get(dataset, "valid", dataset.valid_limit),
        )
        if unanswered := [each.id for split in splits for each in split.questions if each.answer is None]:
            raise InputError(
                f"Training needs answers, and {len(unanswered)} questions of {dataset.name} have none: "
                f"{', '.join(unanswered[:10])}."
            )
        return splits

    def for_scoring(self, dataset: QuestionSettings, trained_on: bool = True) -> Split:
        """A file that nothing was trained on is used whole."""
        return self._get(dataset, dataset.split, dataset.limit, trained_on=trained_on)

    def _get(
        self,
        dataset: QuestionSettings,
        name: SplitName,
        limit: int | None,
        seed: int = 0,
        trained_on: bool = True,
    ) -> Split:
        files = dataset.split_files()
        if not (source := source_of(name, files, training=True)):
            raise InputError(f"{dataset.path} holds no file with train, dev, valid or test in its name.")
        whole = not trained_on and (name in files or len(files) == 1)
        cuts = frozenset(SPLITS if whole else source[1])
        return self._split(source[0].resolve(), dataset.answers, cuts, limit, seed)

    def _cut(
        self, path: Path, style: AnswerStyle | None, cuts: frozenset[SplitName], limit: int | None, seed: int
    ) -> Split:
        questions = [each for each in self._read(path, style) if cut_of(each.text) in cuts]
        if not questions:
            raise InputError(f"{path} has too few questions to cut a {min(cuts)} split from. Supply one.")
        kept = sorted(questions, key=lambda each: digest(seed, each.content))[:limit]
        return Split(tuple(kept), file_digest(path), digest([(each.content, each.answer) for each in kept]))

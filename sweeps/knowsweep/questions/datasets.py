"""From a dataset's settings to its splits of questions."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import NonNegativeInt, PositiveInt, model_validator

from knowsweep.errors import InputError
from knowsweep.io.files import digest
from knowsweep.io.splits import OWN, SPLITS, Source, SplitName, find_splits, source_of, tell_once
from knowsweep.io.words import folded
from knowsweep.questions.answers import AnswerStyle
from knowsweep.questions.questions import Question
from knowsweep.questions.reader import read_questions
from knowsweep.settings import Settings

SAMPLE = Path(__file__).parent / "sample"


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

    @property
    def title(self) -> str:
        """The sample's name does not go with a user's questions."""
        return OWN if self.name == "questions" and (self.path or self.files != SplitFiles()) else self.name

    def split_files(self) -> dict[SplitName, Path]:
        path = (self.path or SAMPLE).expanduser()
        named = {name: path / file.expanduser() for name in SPLITS if (file := getattr(self.files, name))}
        if not path.exists() and len(named) < len(SPLITS):
            raise InputError(f"dataset.path={path} does not exist. Point it at your copy of {self.name}.")
        return find_splits(path, named)


@dataclass(frozen=True, eq=False)
class Split:
    """Equal only to itself, so that it is a cheap key for what is derived from it."""

    questions: tuple[Question, ...]
    checksum: str  # of its file, and of what is left out
    content: str


class QuestionLoader:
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
        if not trained_on:
            return self._split(source_of(name, files, ()), (), dataset.answers, limit, seed)
        own, *later = (source_of(each, files, SPLITS) for each in SPLITS[SPLITS.index(name) :])
        return self._split(own, tuple(later), dataset.answers, limit, seed)

    def _cut(
        self, own: Source, later: tuple[Source, ...], style: AnswerStyle | None, limit: int | None, seed: int
    ) -> Split:
        """Nothing is learnt from, or chosen on, a question that a `later` split asks again."""
        held_out = {_asked(each) for source in later for each in self._held_by(source, style)}
        if not (found := self._held_by(own, style)):
            raise InputError(f"{own.file} has too few questions to cut a {own.split} split from. Supply one.")
        questions, checksum = [each for each in found if _asked(each) not in held_out], own.checksum()
        if repeats := len(found) - len(questions):
            fact = f"{own.file}: {repeats} of {len(found)} {own.split} questions are also in the " + (
                " or ".join(source.split for source in later) + " split"
            )
            if not questions:
                raise InputError(f"{fact}. Give each split its own.")
            tell_once(f"{fact}, and are left out here.")
            checksum = digest(checksum, [each.id for each in questions])
        kept = sorted(questions, key=lambda each: digest(seed, each.content))[:limit]
        return Split(tuple(kept), checksum, digest([(each.content, each.answer) for each in kept]))

    def _held_by(self, source: Source, style: AnswerStyle | None) -> list[Question]:
        return [each for each in self._read(source.file, style) if source.holds(each.text)]


def _asked(question: Question) -> tuple[str, frozenset[str]]:
    """With the options, since a stem such as "Which is true?" heads many questions."""
    return folded(question.text), frozenset(map(folded, question.options))

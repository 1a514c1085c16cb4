"""From a dataset's settings to its splits of questions."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import NonNegativeInt, PositiveInt, model_validator

from knowsweep.errors import InputError
from knowsweep.io.files import digest
from knowsweep.io.splits import OWN, SPLITS, Source, SplitName, find_splits, source_of, without_repeats
from knowsweep.io.words import folded
from knowsweep.questions.answers import AnswerStyle
from knowsweep.questions.questions import Question
from knowsweep.questions.reader import read_questions
from knowsweep.settings import Settings

SAMPLE = Path(__file__).parent / "sample"

type _Sources = tuple[Source, ...]  # a split's own, then those of the later splits that it must not overlap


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
        """Name the dataset in tables. A user's own questions do not take the sample's name."""
        return OWN if self.name == "questions" and (self.path or self.files != SplitFiles()) else self.name

    def split_files(self) -> dict[SplitName, Path]:
        path = (self.path or SAMPLE).expanduser()
        named = {name: path / file.expanduser() for name in SPLITS if (file := getattr(self.files, name))}
        if not path.exists() and len(named) < len(SPLITS):
            raise InputError(f"dataset.path={path} does not exist. Point it at your copy of {self.name}.")
        return find_splits(path, named)


@dataclass(frozen=True, eq=False)
class Split:
    """A split compares equal only to itself, so it is a cheap key for what is derived from it."""

    questions: tuple[Question, ...]
    checksum: str  # of its file, and of what is left out
    content: str


class QuestionLoader:
    """Reads each file once, since a sweep plans many trials on the same ones."""

    def __init__(self) -> None:
        self._read, self._split = cache(read_questions), cache(self._cut)

    def for_training(self, dataset: QuestionSettings) -> tuple[Split, Split]:
        """Return the questions to learn from, and those for early stopping."""
        style = dataset.answers
        train = self._split(_sources(dataset, "train"), style, dataset.train_limit, dataset.train_seed)
        valid = self._split(_sources(dataset, "valid"), style, dataset.valid_limit, 0)
        if unanswered := [each.id for each in train.questions + valid.questions if each.answer is None]:
            raise InputError(
                f"Training needs answers, and {len(unanswered)} questions of {dataset.name} have none: "
                f"{', '.join(unanswered[:10])}."
            )
        return train, valid

    def for_scoring(self, dataset: QuestionSettings, trained_on: bool = True) -> Split:
        """A file that nothing was trained on is used whole."""
        return self._split(_sources(dataset, dataset.split, trained_on), dataset.answers, dataset.limit, 0)

    def _cut(self, sources: _Sources, style: AnswerStyle | None, limit: int | None, seed: int) -> Split:
        """Nothing is learnt from, or chosen on, a question that a later split asks again."""
        own, *later = sources
        held_out = [q for source in later for q in self._read(source.file, style) if source.holds(q.text)]
        found = own.select(self._read(own.file, style), lambda question: question.text, "questions")
        reason = f"{own.split} questions are also in the {' or '.join(each.split for each in later)} split"
        questions = without_repeats(found, held_out, _identity, reason, f"{own.file}: ")
        checksum = own.checksum()
        if len(questions) < len(found):
            checksum = digest(checksum, [each.id for each in questions])
        kept = sorted(questions, key=lambda each: digest(seed, each.content))[:limit]
        return Split(tuple(kept), checksum, digest([(each.content, each.answer) for each in kept]))


def _sources(dataset: QuestionSettings, name: SplitName, trained_on: bool = True) -> _Sources:
    files = dataset.split_files()
    if not trained_on:
        return (source_of(name, files, ()),)
    return tuple(source_of(each, files, SPLITS) for each in SPLITS[SPLITS.index(name) :])


def _identity(question: Question) -> tuple[str, frozenset[str]]:
    """The options count too, since a stem such as "Which is true?" heads many questions."""
    return folded(question.text), frozenset(map(folded, question.options))

"""A trained model as one safetensors file, and what `knowsweep ask` takes and prints for one."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

from knowsweep.errors import InputError
from knowsweep.io.artefacts import Item, prefixed
from knowsweep.models.files import ModelFiles, find_model
from knowsweep.models.manifest import Manifest, read_manifest
from knowsweep.questions.answers import AnswerStyle
from knowsweep.questions.questions import LETTERS, Question
from knowsweep.questions.reader import read_questions, typed_question
from knowsweep.settings import Config, Settings

FORMAT_VERSION = 2
FILE = "model.safetensors"
WEIGHTS = "weights/"

type Arrays = Mapping[str, Any]


class ModelManifest(Manifest):
    label: ClassVar[str]  # its key in the file's metadata
    kind: ClassVar[str]  # what messages call the file

    format_version: int = FORMAT_VERSION

    @classmethod
    def read(cls, file: str | Path) -> tuple[Self, Item]:
        """Returns a file's manifest, and the item that holds its arrays."""
        manifest = cls.parse(read_manifest(Path(file), cls.label, cls.kind, newest=FORMAT_VERSION), str(file))
        return manifest, Item.read(Path(file).expanduser(), cls.label)

    @classmethod
    def to_bytes(cls, files: ModelFiles, weights: Arrays, arrays: Arrays, **fields: Any) -> bytes:
        """Returns the file of a model that was trained from the backbone `files`."""
        manifest = cls(backbone=files.reference(), backbone_files=files.files_digest, **fields)
        arrays = {**prefixed(WEIGHTS, weights), **arrays}
        return Item(manifest.model_dump(mode="json"), arrays).to_bytes(cls.label)

    def find_backbone(self, changes: Config) -> ModelFiles:
        return self.require(find_model(self.backbone_with(changes)))


class AskSettings(Settings):
    model_config = Settings.model_config | {"extra": "ignore", "coerce_numbers_to_str": True}

    model: Path
    backbone: Config
    question: str | None
    options: tuple[str, ...] | None
    questions: Path | None
    answers: AnswerStyle | None

    def all_questions(self) -> list[Question]:
        if bool(self.questions) == bool(self.question):
            raise InputError("Give either question= with options=, or a file as questions=.")
        if self.options and self.questions:
            raise InputError("options= belongs to question=. A file of questions brings its own.")
        if self.answers and self.question:
            raise InputError("answers= says how to read a file of questions. Leave it out.")
        if self.questions:
            return read_questions(self.questions.expanduser(), self.answers)
        return [typed_question(self.question or "", self.options or ())]


def option_labels(probabilities: Sequence[float]) -> list[str]:
    """Labels each option as `> (a)  62%  `, where the mark shows the chosen one."""
    chosen = probabilities.index(max(probabilities))
    return [f"{'>' * (at == chosen):1} ({LETTERS[at]}) {p:4.0%}  " for at, p in enumerate(probabilities)]


def print_answer(question: Question, probabilities: Sequence[float]) -> None:
    print(f"\n{question.text}")
    for label, option in zip(option_labels(probabilities), question.options, strict=True):
        print(label + option)

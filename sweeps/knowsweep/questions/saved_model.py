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

FILE = "model.safetensors"
WEIGHTS = "weights/"


class ModelManifest(Manifest):
    label: ClassVar[str]  # its key in the file's metadata
    kind: ClassVar[str]  # what messages call the file

    format_version: int = 1

    @classmethod
    def read(cls, file: str | Path) -> tuple[Self, Item]:
        """Returns a file's manifest, and the item that holds its arrays."""
        manifest = cls.parse(read_manifest(Path(file), cls.label, cls.kind, newest=1), str(file))
        return manifest, Item.read(Path(file).expanduser(), cls.label)

    def file_with(self, weights: Mapping[str, Any], arrays: Mapping[str, Any]) -> bytes:
        return Item(self.model_dump(mode="json"), {**prefixed(WEIGHTS, weights), **arrays}).to_bytes(
            self.label
        )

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


def print_answer(question: Question, probabilities: Sequence[float]) -> None:
    chosen = max(range(len(probabilities)), key=probabilities.__getitem__)
    print(f"\n{question.text}")
    for place, (option, chance) in enumerate(zip(question.options, probabilities, strict=True)):
        print(f"{'>' if place == chosen else ' '} ({LETTERS[place]}) {chance:4.0%}  {option}")

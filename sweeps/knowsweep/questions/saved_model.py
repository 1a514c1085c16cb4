"""A trained model as one safetensors file, with a manifest in its metadata."""

from collections.abc import Sequence
from pathlib import Path

from safetensors import SafetensorError

from knowsweep.errors import InputError
from knowsweep.io.artefacts import Item
from knowsweep.models.files import BackboneSettings, ModelFiles, find_model
from knowsweep.questions.answers import AnswerStyle
from knowsweep.questions.questions import LETTERS, Question
from knowsweep.questions.reader import read_questions, typed_question
from knowsweep.settings import Config, Settings

FILE = "model.safetensors"
WEIGHTS = "weights/"


class Manifest(Settings):
    """Only trained weights are stored. The others are the backbone's."""

    format_version: int = 1
    backbone: BackboneSettings
    backbone_files: str  # a hash of its weights and tokenizer

    def find_backbone(self, changes: Config) -> ModelFiles:
        given = {key: value for key, value in changes.items() if value is not None}
        files = find_model(BackboneSettings.parse(self.backbone.model_dump() | given, "backbone"))
        if files.files_digest != self.backbone_files:
            raise InputError(
                f"This model was trained from {self.backbone.path}, and {files.settings.path} has other "
                "weights or another tokenizer."
            )
        return files


def read_saved(path: str | Path, label: str) -> Item:
    try:
        item = Item.read(Path(path).expanduser(), label)
    except (OSError, SafetensorError, KeyError, ValueError) as error:
        raise InputError(f"{path} is not a saved {label.replace('_', ' ')} model: {error}") from None
    if item.facts.get("format_version") != 1:
        raise InputError(
            f"{path} is a model of format {item.facts.get('format_version')}. Upgrade knowsweep."
        )
    return item


class Asked(Settings):
    """What `knowsweep ask` takes for any trained model."""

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

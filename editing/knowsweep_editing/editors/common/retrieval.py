"""Editors that find the edit for an input through a sentence encoder."""

from abc import ABC
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import PositiveInt

from knowsweep.io.artefacts import Artefact
from knowsweep.models.files import AuxiliaryModel, ModelFiles, find_model
from knowsweep.settings import Config
from knowsweep_editing.editors.common.memory import Storing
from knowsweep_editing.editors.context import Setup, Workbench

if TYPE_CHECKING:
    from knowsweep_editing.editors.common.sentences import Reader


class Retrieving(Storing, ABC):
    encoder: AuxiliaryModel
    train_cases: PositiveInt = 1000
    trains: ClassVar[bool] = True

    def sources(self) -> dict[str, str]:
        return {"editor.encoder": _files(self.encoder).fingerprint}

    def reader(self, bench: Workbench, fingerprint: str) -> Reader:
        from knowsweep_editing.editors.common.sentences import Reader

        return Reader(bench.backbone, self.encoder, fingerprint, bench.setup.text.instruction)

    def lesson(self, kind: str, setup: Setup, cases: Sequence[Any]) -> Artefact:
        """What is learnt from training cases with the encoder alone. Every backbone shares it."""
        spec = {
            "version": 2,
            "encoder": _files(self.encoder).fingerprint,
            "instruction": setup.text.instruction,
            "cases": cases,
        }
        return Artefact(kind, spec, means=self.encoder)

    def config(self) -> Config:
        """With the encoder's commit, so that a saved edit outlives changes on the hub."""
        pinned = (
            _files(self.encoder).reference().model_dump(mode="json", include=set(AuxiliaryModel.model_fields))
        )
        return {**super().config(), "encoder": pinned}


@cache  # a sweep plans many trials, and each would ask the hub
def _files(encoder: AuxiliaryModel) -> ModelFiles:
    return find_model(encoder.alone(), "editor.encoder")

"""Editors that find the edit for an input through a sentence encoder."""

from abc import ABC
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

from knowsweep.toolkit.artefacts import Artefact
from knowsweep.toolkit.model_files import Helper, find_model
from knowsweep_editing.many.stores import Storing
from knowsweep_editing.workbench import Setup, Workbench

if TYPE_CHECKING:
    from knowsweep_editing.scoping.reading import Reader


class Retrieving(Storing, ABC):
    encoder: Helper
    trains: ClassVar[bool] = True

    def sources(self) -> dict[str, str]:
        return {"editor.encoder": self._encoder_id}

    def reader(self, bench: Workbench, fingerprint: str) -> "Reader":
        from knowsweep_editing.scoping.reading import Reader

        return Reader(bench.backbone, self.encoder, fingerprint, bench.setup.text.instruction)

    def lesson(self, kind: str, setup: Setup, cases: Sequence[Any]) -> Artefact:
        """What is learnt from training cases with the encoder alone. Every backbone shares it."""
        spec = {
            "version": 2,
            "encoder": self._encoder_id,
            "instruction": setup.text.instruction,
            "cases": cases,
        }
        return Artefact(kind, spec, means=self.encoder)

    @cached_property
    def _encoder_id(self) -> str:
        return find_model(self.encoder.alone(), "editor.encoder").fingerprint

"""A saved edit: one safetensors file, with a manifest in its metadata."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor
from transformers.pytorch_utils import Conv1D

from knowsweep.errors import InputError
from knowsweep.models.checkpoints import Checkpoint
from knowsweep.models.files import BackboneSettings
from knowsweep.settings import Settings
from knowsweep_editing.data.cases import Request
from knowsweep_editing.data.encoding import TextSettings
from knowsweep_editing.editors.base import Edit, Editor
from knowsweep_editing.editors.common.memory import Store
from knowsweep_editing.editors.context import Workbench
from knowsweep_editing.editors.edits import EditSet
from knowsweep_editing.interventions.weight_update import WeightUpdate

FORMAT_VERSION = 2


class Manifest(Settings):
    format_version: Literal[2] = 2
    backbone: BackboneSettings
    backbone_files: str  # a hash of the weights and tokenizer
    editor: dict[str, Any]
    text: TextSettings
    seed: int
    requests: tuple[Request, ...]  # in the order in which they were made
    # α / r on the first request's prompt, by module path. Empty if the edit is looked up for each input.
    scales: dict[str, float]
    transposed: bool  # the backbone keeps its matrices as [inputs, outputs]


@dataclass(frozen=True)
class SavedEdit:
    """The tensors are those of `EditSet.tensors`: for a weight update, `<module path>.a` and `.b`."""

    manifest: Manifest
    tensors: dict[str, Tensor]

    @classmethod
    def of(cls, bench: Workbench, editor: Editor, requests: Sequence[Request], edit: Edit) -> SavedEdit:
        backbone, scales = bench.backbone, {}
        tensors = edit.tensors() if isinstance(edit, EditSet) else {}
        update = None if isinstance(edit, Store) else edit.intervention(requests[0].prompt)
        if isinstance(update, WeightUpdate):
            tensors |= update.stack.tensors(update.slot)
            scales = {branch.weight.path: update.scale(branch) for branch in update.stack.branches}
        if not tensors and update is not None:
            raise InputError(
                f"editor={editor.name} gives a {type(update).__name__}, which only an EditSet can keep."
            )
        if not tensors:
            raise InputError(f"editor={editor.name} changes nothing, so there is no edit to keep.")
        manifest = Manifest(
            backbone=backbone.checkpoint.reference(),
            backbone_files=backbone.checkpoint.files_digest,
            editor=dict(editor.config()),
            text=bench.setup.text,
            seed=bench.setup.seed,
            requests=tuple(requests),
            scales=scales,
            transposed=isinstance(backbone.weights(backbone.architecture.weights, [0])[0].module, Conv1D),
        )
        layout = torch.contiguous_format
        return cls(manifest, {name: each.cpu().clone(memory_format=layout) for name, each in tensors.items()})

    @classmethod
    def read(cls, path: Path) -> SavedEdit:
        try:
            with safe_open(path.expanduser(), "pt") as stored:
                facts = json.loads((stored.metadata() or {})["knowsweep_edit"])
                tensors = {name: stored.get_tensor(name) for name in stored.keys()}  # noqa: SIM118 (not a dict)
        except (OSError, SafetensorError, KeyError, ValueError) as error:
            raise InputError(f"{path} is not a saved edit: {error}") from None
        if facts.get("format_version") == 1:  # it held one request
            facts |= {"format_version": 2, "requests": [facts.pop("request", None)]}
        if facts.get("format_version") != FORMAT_VERSION:
            raise InputError(f"{path} is an edit of format {facts.get('format_version')}. Upgrade knowsweep.")
        return cls(Manifest.parse(facts, str(path)), tensors)

    def to_bytes(self) -> bytes:
        return save(self.tensors, {"knowsweep_edit": self.manifest.model_dump_json()})

    def require(self, checkpoint: Checkpoint) -> None:
        if checkpoint.files_digest != self.manifest.backbone_files:
            raise InputError(
                f"This edit was made for {self.manifest.backbone.path}, and {checkpoint.settings.path} has "
                "other weights or another tokenizer. An edit works only on its own backbone."
            )

    def factors(self, path: str) -> tuple[Tensor | None, Tensor]:
        return self.tensors.get(f"{path}.a"), self.tensors[f"{path}.b"]

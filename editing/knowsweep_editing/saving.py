"""A saved edit: one safetensors file, with a manifest in its metadata."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor
from transformers.pytorch_utils import Conv1D

from knowsweep.errors import InputError
from knowsweep.settings import Settings
from knowsweep.toolkit.backbone import Backbone
from knowsweep.toolkit.checkpoints import Checkpoint, Role
from knowsweep.toolkit.model_files import BackboneSettings
from knowsweep_editing.cases import Request
from knowsweep_editing.editors.base import Edit, Editor
from knowsweep_editing.encoding import TextSettings
from knowsweep_editing.interventions import Branch, Stack
from knowsweep_editing.workbench import Workbench

FORMAT_VERSION = 1


class Manifest(Settings):
    format_version: Literal[1] = 1
    backbone: BackboneSettings
    backbone_files: str  # a hash of the weights and tokenizer
    editor: dict[str, Any]
    text: TextSettings
    seed: int
    request: Request
    scales: dict[str, float]  # α / r on the edit's own prompt, by module path
    transposed: bool  # the backbone keeps its matrices as [inputs, outputs]


@dataclass(frozen=True)
class SavedEdit:
    """The tensors are each `Branch`'s factors without the slot, as `<module path>.a` and `.b`."""

    manifest: Manifest
    tensors: dict[str, Tensor]

    @classmethod
    def of(cls, bench: Workbench, editor: Editor, request: Request, edit: Edit) -> "SavedEdit":
        applied, checkpoint = edit.intervention(request.prompt), bench.backbone.checkpoint
        if applied is None:
            raise InputError(f"editor={editor.name} changes nothing, so there is no edit to keep.")
        branches = applied.stack.branches
        manifest = Manifest(
            backbone=checkpoint.reference(),
            backbone_files=checkpoint.files_digest,
            editor=dict(editor.config()),
            text=bench.setup.text,
            seed=bench.setup.seed,
            request=request,
            scales={branch.weight.path: applied.scale(branch) for branch in branches},
            transposed=isinstance(branches[0].weight.module, Conv1D),
        )
        tensors = {
            f"{branch.weight.path}.{name}": factor[applied.slot]
            .cpu()
            .clone(memory_format=torch.contiguous_format)
            for branch in branches
            for name, factor in (("a", branch.a), ("b", branch.b))
            if factor is not None
        }
        return cls(manifest, tensors)

    @classmethod
    def read(cls, path: Path) -> "SavedEdit":
        try:
            with safe_open(path.expanduser(), "pt") as stored:
                facts = json.loads((stored.metadata() or {})["knowsweep_edit"])
                tensors = {name: stored.get_tensor(name) for name in stored.keys()}  # noqa: SIM118 (not a dict)
        except (OSError, SafetensorError, KeyError, ValueError) as error:
            raise InputError(f"{path} is not a saved edit: {error}") from None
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

    def stack(self, backbone: Backbone) -> Stack:
        self.require(backbone.checkpoint)
        roles: list[Role] = list(backbone.architecture.weights)
        branches = []
        for weight in backbone.weights(roles, range(backbone.layers)):
            if weight.path in self.manifest.scales:
                a, b = self.factors(weight.path)
                branches.append(
                    Branch(
                        weight, None if a is None else a[None].to(weight.device), b[None].to(weight.device)
                    )
                )
        return Stack(branches, 1)

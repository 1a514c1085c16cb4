"""A saved edit as a PEFT adapter or a merged model, with α fixed at that of the edit's own prompt."""

import re
import tempfile
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor
from transformers import AutoModelForCausalLM

from knowsweep.errors import InputError
from knowsweep.models.checkpoints import Checkpoint
from knowsweep.models.pretrained import from_files, tokenizer_of
from knowsweep_editing.storage.saved_edit import SavedEdit


def export(edit: SavedEdit, folder: Path, merge_into: Checkpoint | None) -> None:
    if not edit.manifest.scales:
        raise InputError(
            f"An edit by {edit.manifest.editor.get('name')} is not one weight update, so fixed weights "
            "cannot hold it. Use it through `knowsweep ask` or the Python API."
        )
    folder = folder.expanduser().resolve()
    if folder.is_file() or any(folder.glob("*")):
        raise InputError(f"{folder} already holds something. Choose another folder.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        (partial := Path(scratch, "export")).mkdir()
        if merge_into:
            _write_merged(edit, merge_into, partial)
        else:
            _write_adapter(edit, partial)
        partial.replace(folder)


def _lora_factors(edit: SavedEdit, path: str) -> tuple[Tensor, Tensor]:
    """Returns A and the scaled B in PEFT's shapes. A whole update is an identity times itself."""
    a, b = edit.tensors.get(f"{path}.a"), edit.tensors[f"{path}.b"]
    scaled = edit.manifest.scales[path] * b.T
    return (scaled, torch.eye(len(scaled))) if a is None else (a, scaled)


def _write_adapter(edit: SavedEdit, folder: Path) -> None:
    from peft import LoraConfig  # noqa: PLC0415 (it takes seconds, and only this needs it)

    factors = {path: _lora_factors(edit, path) for path in edit.manifest.scales}
    ranks = {re.escape(path): len(a) for path, (a, _) in factors.items()}  # PEFT reads these as patterns
    LoraConfig(
        task_type="CAUSAL_LM",
        base_model_name_or_path=edit.manifest.backbone.path,
        revision=edit.manifest.backbone.revision,
        target_modules="|".join(ranks),
        r=max(ranks.values()),
        lora_alpha=max(ranks.values()),
        rank_pattern=ranks,
        alpha_pattern=ranks,
        fan_in_fan_out=edit.manifest.transposed,
    ).save_pretrained(str(folder))
    tensors = {
        f"base_model.model.{path}.lora_{name}.weight": factor.contiguous()
        for path, pair in factors.items()
        for name, factor in zip("AB", pair, strict=True)
    }
    save_file(tensors, folder / "adapter_model.safetensors", {"format": "pt"})


def _write_merged(edit: SavedEdit, checkpoint: Checkpoint, folder: Path) -> None:
    """Writes in fp32, since 16-bit weights would round much of a small update away."""
    edit.manifest.require(checkpoint)
    model = from_files(AutoModelForCausalLM, checkpoint, torch.float32)
    for path in edit.manifest.scales:
        a, b = _lora_factors(edit, path)
        model.get_parameter(f"{path}.weight").data += (b @ a).T if edit.manifest.transposed else b @ a
    model.save_pretrained(folder)
    tokenizer_of(checkpoint).save_pretrained(folder)

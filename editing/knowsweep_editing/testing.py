"""The editor contract as tests, for any editor. They run on a tiny random model in a few seconds.

from knowsweep_editing.testing import check_editor

check_editor(MyEditor(steps=5))
"""

import hashlib
import math
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast, logging

from knowsweep.io.artefacts import Artefact, Item, compute
from knowsweep.io.processes import environment
from knowsweep.models.backbone import Backbone
from knowsweep.settings import Config, preset
from knowsweep.task import CHECKPOINT, Record, StageEnd
from knowsweep_editing.data.datasets import SAMPLE
from knowsweep_editing.editors.base import Editor, editor_preset, parse_editor
from knowsweep_editing.editors.context import EditContext
from knowsweep_editing.evaluation.metrics import score
from knowsweep_editing.evaluation.scoring import Scorer
from knowsweep_editing.storage.saved_edit import SavedEdit
from knowsweep_editing.task import EditingTask


class InlineTrial:
    """Runs one trial of a full config in this process, with no engine, and keeps its artefacts in memory."""

    def __init__(
        self, config: Config, backbone: Backbone | None = None, items: dict[str, Item] | None = None
    ):
        self.config, self.task, self.items = config, EditingTask(), {} if items is None else items
        self.plan = self.task.plan(config)
        self.shards: Sequence[Any] = self.plan.shards
        self.backbone = backbone or self.task.load(self.plan.resident.source)

    def prepare(self, needs: Iterable[Artefact]) -> None:
        missing = {need.key: need for need in needs if need.key not in self.items}
        for kind in dict.fromkeys(need.kind for need in missing.values()):
            alike = [need for need in missing.values() if need.kind == kind]
            self.prepare(each for need in alike for each in need.needs)
            made = compute(self.backbone, alike, self.items)
            self.items |= {need.key: item for need, item in zip(alike, made, strict=True)}

    def run(self) -> list[Record]:
        records = []
        for shard in self.shards:
            self.prepare(shard.needs)
            made = self.task.run(self.backbone, shard, self.items)
            if isinstance(made, StageEnd):
                self.items[CHECKPOINT], made = made.checkpoint, [made.record]
            records += made
        return records


def check_editor(editor: Editor | str, backbone: str | Path | None = None) -> None:
    """Raises `AssertionError` unless the editor, or the preset of that name, keeps the contract.

    Its settings must be strong enough to change the model's output. `backbone` is a folder or a hub id.
    """
    editor = parse_editor(editor_preset(editor)) if isinstance(editor, str) else editor
    with tempfile.TemporaryDirectory() as scratch, environment({"KNOWSWEEP_CACHE": scratch}):
        config = {
            "backbone": {"path": str(backbone or save_tiny_model(Path(scratch, "model")))},
            "dataset": preset("dataset", "sample") | {"limit": 3},
            "editor": editor.config(),
            "metrics": {"fluency": False, "generation": False},
            "drift": {"passages": 1, "question_limit": 0},
        }
        trial = InlineTrial(config | {"save_edits": True})
        state, records = _state_of(trial.backbone), trial.run()
        _require(any(each["after"] != each["before"] for each in records), "Its edits change no score.")
        _check_interruption(trial)
        _require(_state_of(trial.backbone) == state, "It changes the backbone, or leaves a hook on it.")
        _check_independence(trial, records)
        _check_saving(trial, records[1], Path(scratch, "edit"))
        if "sequential" in editor.modes:
            _check_sequence(trial)
            _require(_state_of(trial.backbone) == state, "Many edits change the backbone.")


def _check_interruption(trial: InlineTrial) -> None:
    """A pass that fails, in an edit or in an artefact, must raise its error and leave nothing behind."""

    def fail(*_: object) -> None:
        raise InterruptedError

    with trial.backbone.model.get_output_embeddings().register_forward_hook(fail):
        for items in (trial.items, {}):
            with suppress(InterruptedError):
                InlineTrial(trial.config, trial.backbone, items).run()
                _require(False, "It hides an error in a forward pass.")


def _check_independence(trial: InlineTrial, records: Sequence[Record]) -> None:
    backbone, shard = trial.backbone, trial.shards[0]
    backwards = trial.task.run(backbone, replace(shard, cases=shard.cases[:0:-1]), trial.items)
    _require(
        _is_close(backwards, records[:0:-1]), "A case's edit depends on the order of cases, or on chance."
    )
    total, backbone.budget.total = backbone.budget.total, 1
    _require(_is_close(trial.run(), records), "A case's edit depends on the others in its batch.")
    backbone.budget.total = total


def _check_saving(trial: InlineTrial, record: Record, file: Path) -> None:
    file.write_bytes(record["files"][record["edit"]])
    saved, shard = SavedEdit.read(file), trial.shards[0]
    context, case = EditContext(trial.backbone, shard.setup, trial.items), shard.cases[1]
    (seen,) = Scorer(context, shard.metrics).observe([case], [saved.restore(context, saved.editor())])
    scores = score(case, seen, shard.unedited(case, trial.items))
    _require(scores == record["after"], "An edit scores otherwise once it is saved and loaded.")


def _check_sequence(trial: InlineTrial) -> None:
    """Each checkpoint turns the edits into tensors and back."""
    config = {**trial.config, "mode": "sequential", "drift": {"passages": 0, "question_limit": 0}}
    runs = (
        InlineTrial(config | {"sequence": {"checkpoints": n}}, trial.backbone, trial.items) for n in (1, 3)
    )
    once, thrice = ([each["after"] for each in run.run() if "case" in each] for run in runs)
    _require(once == thrice, "A sequence of edits scores otherwise when it is resumed from a checkpoint.")


def _state_of(backbone: Backbone) -> object:
    model = backbone.model
    weights = [hashlib.sha256(each.cpu().numpy()).digest() for each in model.state_dict().values()]
    # torch has no public way to list hooks.
    return weights, [
        (type(each), len(each._forward_hooks), len(each._forward_pre_hooks)) for each in model.modules()
    ]


def _is_close(found: Any, expected: Any) -> bool:
    """Compares records up to rounding, without their saved files."""
    if isinstance(expected, dict):
        return found.keys() == expected.keys() and all(
            _is_close(found[key], value) for key, value in expected.items() if key != "files"
        )
    if isinstance(expected, list):
        return len(found) == len(expected) and all(map(_is_close, found, expected, strict=True))
    return (
        math.isclose(found, expected, rel_tol=1e-3, abs_tol=0.011)
        if type(expected) is float
        else bool(found == expected)
    )


def _require(holds: bool, fault: str) -> None:
    if not holds:
        raise AssertionError(f"The editor breaks the contract. {fault}")


def save_tiny_model(folder: Path, layers: int = 4) -> Path:
    """Writes a random Llama, with a tokenizer that is trained on the sample."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.ByteLevel(False), decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=512, special_tokens=["</s>"], initial_alphabet=alphabet, show_progress=False
    )
    tokenizer.train([str(SAMPLE / "valid.json")], trainer)
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token="</s>").save_pretrained(folder)
    sizes = {
        "hidden_size": 64,
        "intermediate_size": 128,
        "num_hidden_layers": layers,
        "num_attention_heads": 4,
    }
    logging.disable_progress_bar()
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(0)
        config = {"vocab_size": 512, "eos_token_id": 0, "initializer_range": 0.2, **sizes}
        LlamaForCausalLM(LlamaConfig.from_dict(config)).save_pretrained(folder)
    return folder

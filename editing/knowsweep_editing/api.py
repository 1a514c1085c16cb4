"""Editing from Python: load a model, edit it, ask it, score the edit, keep it."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor, nn

from knowsweep.errors import InputError
from knowsweep.settings import preset, presets
from knowsweep.toolkit.artefacts import Artefact, ArtefactCache
from knowsweep.toolkit.backbone import Backbone
from knowsweep.toolkit.checkpoints import locate
from knowsweep.toolkit.files import write_atomically
from knowsweep.toolkit.generation import Generation
from knowsweep.toolkit.model_files import BackboneSettings
from knowsweep.toolkit.rows import Pairs
from knowsweep.toolkit.splits import SplitName
from knowsweep_editing.cases import Case, Prompt, Request
from knowsweep_editing.datasets import DatasetSettings, load_split
from knowsweep_editing.decoding import generate
from knowsweep_editing.editors.base import Edit as Update
from knowsweep_editing.editors.base import Editor, editor_preset, parse_editor
from knowsweep_editing.editors.none import Unedited
from knowsweep_editing.encoding import PromptFormat, TextSettings
from knowsweep_editing.exporting import export
from knowsweep_editing.interventions import Branch, Intervention, Stack
from knowsweep_editing.metrics import MetricSettings, combined_metrics, score
from knowsweep_editing.reader import read_case
from knowsweep_editing.running import prepare
from knowsweep_editing.saving import SavedEdit
from knowsweep_editing.scoring import Scorer, first_lines, natural_stop
from knowsweep_editing.workbench import Setup, Workbench


def load(
    backbone: str | Path = "smollm2-135m",
    *,
    prompt_format: PromptFormat = "plain",
    seed: int = 0,
    **settings: Any,
) -> "Model":
    """`backbone` is a preset, a hub id or a folder, and `settings` are those under `backbone.`."""
    name = str(backbone) if backbone in presets("backbone") else None
    base = preset("backbone", name) if name else {"path": str(backbone)}
    text = TextSettings(prompt_format=prompt_format)
    return Model(BackboneSettings.parse(base | settings, "backbone"), text, seed, name)


class Model:
    """A frozen backbone. No method changes its weights."""

    def __init__(
        self, settings: BackboneSettings, text: TextSettings, seed: int, name: str | None = None
    ) -> None:
        checkpoint = locate(settings)
        self._preset = name
        self._backbone = Backbone(checkpoint)
        self._bench = Workbench(
            self._backbone, Setup(backbone=checkpoint.fingerprint, text=text, seed=seed), {}
        )
        self._applied: Edit | None = None
        self._is_stacked = False
        self.tokenizer = self._backbone.tokenizer
        self.transformers = self._backbone.model  # the stock model, for use as any other
        self._backbone.use_stock_attention()

    def edit(
        self,
        prompt: str,
        target: str,
        *,
        subject: str | None = None,
        editor: str = "lora",
        dataset: str | Path | None = None,
        **settings: Any,
    ) -> "Edit":
        """`settings` are those under `editor.`.

        `dataset`, a preset or a path, trains MEND and sets MedLaSA's ranks.
        """
        case = _case(prompt, target, subject)
        method = parse_editor(editor_preset(editor, self._preset, dataset) | settings)
        method.check(self._backbone.checkpoint)
        if method.trains and not dataset:
            raise InputError(f"editor={editor} must be trained. Pass dataset=, a preset or a path.")

        def splits(name: SplitName) -> Sequence[Case]:
            if not dataset:
                return [case]
            known = (
                preset("dataset", str(dataset))
                if dataset in presets("dataset")
                else {"name": "own", "path": dataset}
            )
            return load_split(DatasetSettings.parse(known, "dataset"), name, False, method.trains).cases

        shared = method.shared_needs(self._bench.setup, self._backbone.checkpoint, splits)
        with self._stacked():
            self._check_length(self._bench.encode(case.request, stop_token=False).inputs)
            bench = self._with(
                self._bench,
                [*shared, *method.input_needs(self._bench.setup, case.request, case.request.prompt)],
            )
            (update,) = method.edit(bench, [bench.items[need.key] for need in shared], [case.request])
        saved = SavedEdit.of(bench, method, case.request, update)
        return Edit(self, method, self._bench, saved)

    def load_edit(self, path: str | Path) -> "Edit":
        """It keeps the prompt format that it was made with."""
        saved = SavedEdit.read(Path(path))
        saved.require(self._backbone.checkpoint)
        manifest = saved.manifest
        module = str(manifest.editor.get("_target_")).rpartition(".")[0]
        # A file must not be able to have us import anything that it likes.
        if not module.startswith("knowsweep_editing.editors.") and module not in sys.modules:
            raise InputError(f"{path} was made by an editor in {module}. Import that module first.")
        setup = Setup(backbone=self._bench.setup.backbone, text=manifest.text, seed=manifest.seed)
        return Edit(self, parse_editor(manifest.editor), replace(self._bench, setup=setup), saved)

    def ask(self, prompt: str, *, max_tokens: int = 200, lines: int = 1) -> str:
        """The greedy answer, through the edit that is applied, if any."""
        edit, question = self._applied, _case(prompt, "?", None).request.prompt
        bench = edit.bench if edit else self._bench
        with self._stacked():
            tokens = bench.encoder.encode(question.text).prompt
            self._check_length(tokens)
            room = min(max_tokens, self._backbone.max_positions - len(tokens))
            applied = edit.intervention(question) if edit else None
            (made,) = generate(
                self._backbone, [Generation(tokens, applied, room, finished=natural_stop(bench, lines))]
            )
        return first_lines(bench.encoder.decode(made), lines)

    def evaluate(
        self,
        edit: "Edit",
        *,
        rephrases: Sequence[str] = (),
        locality: Mapping[str, str] | None = None,
        portability: Mapping[str, str] | None = None,
        fluency: bool = True,
    ) -> dict[str, float]:
        """The metrics of `knowsweep edit`. The two mappings give each probe's answer by its prompt."""
        probes: dict[str, Any] = {
            "rephrase_prompt": [rephrases] if isinstance(rephrases, str) else list(rephrases)
        }
        for name, given in (("locality", locality or {}), ("portability", portability or {})):
            probes |= {f"{name}_prompt": list(given), f"{name}_ground_truth": list(given.values())}
        case = _case(edit.request.prompt.text, edit.request.target, edit.request.prompt.subject, **probes)
        scorer = Scorer(edit.bench, MetricSettings(fluency=fluency))
        with self._stacked():
            self._check_length(range(scorer.longest_row(case) - 1))
            before, after = scorer.observe(
                [case] * 2, [Unedited(), edit.update([probe.prompt for probe in case.probes])]
            )
        return {
            name: float(value)
            for name, (value,) in combined_metrics([score(case, after, before)], np.array).items()
        }

    @contextmanager
    def _stacked(self) -> Iterator[None]:
        """Our own passes are packed, and bring their own hooks."""
        was_stacked, self._is_stacked = self._is_stacked, True
        self._backbone.use_stock_attention(False)
        try:
            yield
        finally:
            self._is_stacked = was_stacked
            self._backbone.use_stock_attention(not was_stacked)

    def _with(self, bench: Workbench, artefacts: Sequence[Artefact]) -> Workbench:
        with self._stacked():
            return replace(bench, items=ArtefactCache().resolve(artefacts, partial(prepare, self._backbone)))

    def _check_length(self, tokens: Sequence[int]) -> None:
        if len(tokens) >= self._backbone.max_positions:
            raise InputError(
                f"The text is too long for the backbone's {self._backbone.max_positions} positions."
            )


@dataclass(frozen=True)
class Edit:
    """One edit, held apart from the model that it belongs to."""

    model: Model
    editor: Editor
    bench: Workbench
    saved: SavedEdit

    def __repr__(self) -> str:
        return f"Edit({self.editor.name}: {self.request.prompt.text!r} -> {self.request.target!r})"

    @property
    def request(self) -> Request:
        return self.saved.manifest.request

    @contextmanager
    def applied(self) -> Iterator[None]:
        """`Model.ask` answers through the edit. So does `Model.transformers`, with α fixed as on export."""
        model = self.model
        if model._applied:
            raise InputError("Another edit is applied. Edits are independent, so apply one at a time.")

        def add(branch: Branch, _: nn.Module, inputs: tuple[Tensor], output: Tensor) -> Tensor:
            if model._is_stacked:
                return output
            low = inputs[0].float() if branch.a is None else inputs[0].float() @ branch.a[0].T
            return (output + self.saved.manifest.scales[branch.weight.path] * low @ branch.b[0]).to(
                output.dtype
            )

        with ExitStack() as hooks:
            for branch in self._stack.branches:
                hooks.enter_context(branch.weight.module.register_forward_hook(partial(add, branch)))
            hooks.callback(setattr, model, "_applied", None)
            model._applied = self
            yield

    def save(self, path: str | Path) -> None:
        write_atomically(Path(path).expanduser(), self.saved.to_bytes())

    def export(self, folder: str | Path, *, merged: bool = False) -> None:
        """A PEFT adapter, or a whole model."""
        export(self.saved, Path(folder), self.bench.backbone.checkpoint if merged else None)

    def update(self, prompts: Sequence[Prompt]) -> Update:
        """The editor's own form of the edit, ready to be asked about `prompts`."""
        needs = [
            need
            for prompt in prompts
            for need in self.editor.input_needs(self.bench.setup, self.request, prompt)
        ]
        return self.editor.restore(self.model._with(self.bench, needs), self.request, self._stack)

    def intervention(self, prompt: Prompt) -> Intervention | None:
        # The edit's own prompt brings its subject, as it did in training.
        prompt = self.request.prompt if prompt.text == self.request.prompt.text else prompt
        return self.update([prompt]).intervention(prompt)

    @cached_property
    def _stack(self) -> Stack:
        return self.saved.stack(self.bench.backbone)


def _case(prompt: str, target: str, subject: str | None, **probes: Any) -> Case:
    row = {"prompt": prompt, "target": target, "subject": subject, **probes}
    case, faults = read_case("", Pairs(row.items()))
    if not case:
        raise InputError("\n".join(faults) or "The prompt is empty.")
    return case

"""Editing from Python: load a model, edit it, ask it, score the edit, keep it."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal

import numpy as np

from knowsweep.errors import InputError
from knowsweep.presets import presets
from knowsweep.settings import Config, preset
from knowsweep.task import Record
from knowsweep.toolkit.artefacts import Artefact, ArtefactCache
from knowsweep.toolkit.backbone import Backbone
from knowsweep.toolkit.checkpoints import locate
from knowsweep.toolkit.files import write_atomically
from knowsweep.toolkit.generation import Generation
from knowsweep.toolkit.model_files import BackboneSettings
from knowsweep.toolkit.rows import Pairs
from knowsweep.toolkit.splits import SplitName
from knowsweep_editing.cases import Case, Prompt, Request
from knowsweep_editing.datasets import DatasetSettings, editor_splits, load_split
from knowsweep_editing.decoding import generate
from knowsweep_editing.editors.base import Editor, Mode, editor_preset, parse_editor
from knowsweep_editing.editors.none import Unedited
from knowsweep_editing.encoding import PromptFormat, TextSettings
from knowsweep_editing.exporting import export
from knowsweep_editing.interventions import Intervention
from knowsweep_editing.many.edit_set import EditSet, overruled
from knowsweep_editing.many.merged import in_every_pass
from knowsweep_editing.metrics import MetricSettings, combined_metrics, score
from knowsweep_editing.preparing import prepare
from knowsweep_editing.reader import read_case
from knowsweep_editing.saving import SavedEdit
from knowsweep_editing.scoring import Scorer, first_lines, natural_stop
from knowsweep_editing.stacks import Stack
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
        self._stock_hooks = ExitStack()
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

        `dataset`, a preset or a path, trains `mend`, `ike` and `scoped`, and sets MedLaSA's ranks.
        """
        return self._make([_case(prompt, target, subject)], "single", editor, dataset, settings)[0]

    def edit_each(
        self,
        edits: Iterable[Mapping[str, Any]],
        *,
        editor: str = "lora",
        dataset: str | Path | None = None,
        **settings: Any,
    ) -> list["Edit"]:
        """What `edit` gives for each row, several times sooner, since they train side by side.

        Without `dataset`, MedLaSA takes its ranks from all these prompts together.
        """
        return self._make(_cases(edits), "single", editor, dataset, settings)

    def edit_many(
        self,
        edits: Iterable[Mapping[str, Any]],
        *,
        editor: str = "memit",
        mode: Literal["batch", "sequential"] = "batch",
        dataset: str | Path | None = None,
        **settings: Any,
    ) -> "Edit":
        """All in one model. Each is a row as in a file of cases: prompt, target and perhaps subject."""
        if mode not in ("batch", "sequential"):
            raise InputError(f"mode={mode} is neither batch nor sequential.")
        return self._make(_cases(edits), mode, editor, dataset, settings)[0]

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
            row, applied = Scorer(bench, MetricSettings()).row(question, "", edit or Unedited())
            room = min(max_tokens, self._backbone.max_positions - len(row.prompt))
            job = Generation(row.prompt, applied, room, finished=natural_stop(bench, lines))
            (made,) = generate(self._backbone, [job])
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
                [case] * 2, [Unedited(), edit.ready_for([probe.prompt for probe in case.probes])]
            )
        return {
            name: float(value)
            for name, (value,) in combined_metrics([score(case, after, before)], np.array).items()
        }

    def _make(
        self, cases: Sequence[Case], mode: Mode, name: str, dataset: Any, settings: Config
    ) -> list["Edit"]:
        editor = parse_editor(editor_preset(name, self._preset, dataset) | dict(settings))
        editor.check_mode(mode)
        editor.check(self._backbone.checkpoint)
        if editor.trains and not dataset:
            raise InputError(f"editor={name} must be trained. Pass dataset=, a preset or a path.")

        def load_cases(split: SplitName) -> Sequence[Case]:
            if not dataset:
                return cases
            is_preset = dataset in presets("dataset")
            known = preset("dataset", dataset) if is_preset else {"name": "own", "path": dataset}
            return load_split(DatasetSettings.parse(known, "dataset"), split, False, editor.trains).cases

        setup, requests = self._bench.setup, [case.request for case in cases]
        needs = editor.shared_needs(setup, self._backbone.checkpoint, editor_splits(load_cases, "test"))
        with self._stacked():
            for request in requests:
                self._check_length(self._bench.encode(request, stop_token=False).inputs)
            own = [need for each in requests for need in editor.input_needs(setup, each, each.prompt)]
            bench = self._with(self._bench, [*needs, *own])
            shared = [bench.items[need.key] for need in needs]

            def apart(batch: Sequence[Request]) -> list[SavedEdit]:
                made = zip(batch, editor.edit(bench, shared, batch), strict=True)
                return [SavedEdit.of(bench, editor, [request], edit) for request, edit in made]

            if mode == "single":
                saved = editor.in_batches(bench, shared, requests, apart)
            else:
                many = editor.restore(bench, [], {})
                list(many.grow(shared, [requests] if mode == "batch" else [[each] for each in requests]))
                saved = [SavedEdit.of(bench, editor, requests, many)]
        return [Edit(self, editor, self._bench, each) for each in saved]

    @contextmanager
    def _stacked(self) -> Iterator[None]:
        """Our own passes are packed, and bring their own hooks."""
        was_stacked, self._is_stacked = self._is_stacked, True
        self._sync()
        try:
            yield
        finally:
            self._is_stacked = was_stacked
            self._sync()

    def _sync(self) -> None:
        """Between our own passes, the stock model carries the edit that is applied."""
        self._backbone.use_stock_attention(not self._is_stacked)
        self._stock_hooks.close()
        if self._applied and not self._is_stacked:
            self._stock_hooks.enter_context(self._applied.on_stock_model())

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
    """One edit or many, held apart from the model that they belong to."""

    model: Model
    editor: Editor
    bench: Workbench
    saved: SavedEdit

    def __repr__(self) -> str:
        more = f", after {len(self.requests) - 1} more" if len(self.requests) > 1 else ""
        return f"Edit({self.editor.name}: {self.request.prompt.text!r} -> {self.request.target!r}{more})"

    @property
    def requests(self) -> Sequence[Request]:
        return self.saved.manifest.requests

    @property
    def request(self) -> Request:
        """The last."""
        return self.requests[-1]

    @property
    def conflicts(self) -> dict[int, int]:
        """For each request that lost to a later one of the same prompt, the place of the winner."""
        return overruled(self.requests)

    def without(self, place: int) -> "Edit":
        """As if `requests[place]` had never been made."""
        if len(self.requests) == 1 or not -len(self.requests) <= place < len(self.requests):
            raise InputError(
                f"Cannot remove request {place} of {len(self.requests)}. At least one must stay."
            )
        rest = self._set.without(place)
        return replace(self, saved=SavedEdit.of(self.bench, self.editor, rest.requests, rest))

    @contextmanager
    def applied(self) -> Iterator[None]:
        """`Model.ask` answers through the edit. So does `Model.transformers`, with α fixed as on export."""
        model = self.model
        if model._applied:
            raise InputError("Another edit is applied. Apply one at a time, or make both with `edit_many`.")
        try:
            model._applied = self
            model._sync()
            yield
        finally:
            model._applied = None
            model._sync()

    def save(self, path: str | Path) -> None:
        write_atomically(Path(path).expanduser(), self.saved.to_bytes())

    def export(self, folder: str | Path, *, merged: bool = False) -> None:
        """A PEFT adapter, or a whole model."""
        export(self.saved, Path(folder), self.bench.backbone.checkpoint if merged else None)

    def intervention(self, prompt: Prompt) -> Intervention:
        # The edit's own prompt brings its subject, as it did in training.
        prompt = self.request.prompt if prompt.text == self.request.prompt.text else prompt
        return self.ready_for([prompt]).intervention(prompt)

    def notes(self, prompts: Sequence[Prompt]) -> Record:
        return self.ready_for(prompts).notes(prompts)

    def ready_for(self, prompts: Sequence[Prompt]) -> EditSet:
        """The editor's own form of the edit, with whatever it needs to know about these inputs."""
        setup = self.bench.setup
        needs = [need for prompt in prompts for need in self.editor.input_needs(setup, self.request, prompt)]
        if not needs:
            return self._set
        return self.editor.restore(self.model._with(self.bench, needs), self.requests, self.saved.tensors)

    def on_stock_model(self) -> AbstractContextManager[Any]:
        def refuse(*_: Any) -> None:
            raise InputError(f"An edit by {self.editor.name} is looked up for each prompt. Use `model.ask`.")

        if not (scales := self.saved.manifest.scales):
            refusing: AbstractContextManager[Any] = self.model.transformers.register_forward_pre_hook(refuse)
            return refusing
        return in_every_pass(self._stack, scales)

    @cached_property
    def _set(self) -> EditSet:
        return self.editor.restore(self.bench, self.requests, self.saved.tensors)

    @cached_property
    def _stack(self) -> Stack:
        return Stack.of_tensors(self.bench.backbone, self.saved.tensors)


def _case(prompt: str, target: str, subject: str | None, **probes: Any) -> Case:
    return _read({"prompt": prompt, "target": target, "subject": subject, **probes})


def _cases(rows: Iterable[Mapping[str, Any]]) -> list[Case]:
    if not (cases := [_read(row, f"edit {number}, ") for number, row in enumerate(rows, 1)]):
        raise InputError("There are no edits to make.")
    return cases


def _read(row: Mapping[str, Any], where: str = "") -> Case:
    case, faults = read_case("", Pairs(row.items()) if isinstance(row, Mapping) else [row])
    if not case:
        raise InputError("\n".join(where + fault for fault in faults or ["The prompt is empty."]))
    return case

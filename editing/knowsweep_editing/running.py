"""A worker's side of the editing task: artefacts and shards, in batches that fit memory."""

from collections.abc import Sequence
from itertools import groupby

from knowsweep.errors import InputError
from knowsweep.task import Items, Record
from knowsweep.toolkit.artefacts import Artefact, Item
from knowsweep.toolkit.backbone import Backbone
from knowsweep.toolkit.batching import in_batches
from knowsweep_editing.cases import Case
from knowsweep_editing.editors.base import Edit
from knowsweep_editing.editors.none import Unedited
from knowsweep_editing.locating.covariance import covariances
from knowsweep_editing.locating.samples import sample
from knowsweep_editing.locating.specs import SampleSpec
from knowsweep_editing.mend.meta_training import meta_train
from knowsweep_editing.mend.spec import MendSpec
from knowsweep_editing.metrics import Observation, score
from knowsweep_editing.saving import SavedEdit
from knowsweep_editing.scoring import Scorer
from knowsweep_editing.shards import BaselineSpec, EditShard
from knowsweep_editing.tracing.spec import TraceSpec
from knowsweep_editing.tracing.tracer import trace
from knowsweep_editing.workbench import Workbench


def prepare(backbone: Backbone, artefacts: Sequence[Artefact], items: Items) -> list[Item]:
    match artefacts[0].kind:
        case "trace":
            return trace(backbone, [TraceSpec.parse(artefact.spec) for artefact in artefacts])
        case "sample":
            return [sample(backbone, SampleSpec.parse(artefact.spec)) for artefact in artefacts]
        case "covariance":
            return covariances(backbone, artefacts, items)
        case "mend":
            return [meta_train(backbone, MendSpec.parse(artefact.spec)) for artefact in artefacts]
    specs = [BaselineSpec.parse(artefact.spec) for artefact in artefacts]
    return [
        item
        for (setup, metrics), alike in groupby(specs, lambda spec: (spec.setup, spec.metrics))
        for item in _baselines(Scorer(Workbench(backbone, setup, {}), metrics), [spec.case for spec in alike])
    ]


def _baselines(scorer: Scorer, cases: Sequence[Case]) -> list[Item]:
    backbone = scorer.bench.backbone
    limit = backbone.max_positions
    if too_long := [case.id for case in cases if scorer.longest_row(case) > limit]:
        raise InputError(f"Too long for the backbone's {limit} positions: cases {', '.join(too_long)}.")
    observations = in_batches(
        lambda batch: scorer.observe(batch, [Unedited()] * len(batch)),
        cases,
        scorer.case_bytes,
        backbone.batch_bytes,
    )
    if not all(observation.finite for observation in observations):
        raise InputError("The unedited backbone gives NaN or infinite logits. Try a wider backbone.dtype.")
    return [Item(observation.model_dump()) for observation in observations]


def run_shard(backbone: Backbone, shard: EditShard, items: Items) -> list[Record]:
    bench = Workbench(backbone, shard.setup, items)
    scorer = Scorer(bench, shard.metrics)
    shared = [items[artefact.key] for artefact in shard.shared]

    def cost(case: Case) -> int:
        return max(shard.editor.request_bytes(bench, shared, case.request), scorer.case_bytes(case))

    def saved(case: Case, edit: Edit) -> Record:
        name = f"edits/{case.id.rpartition(':')[2]}.safetensors"
        return {
            "edit": name,
            "files": {name: SavedEdit.of(bench, shard.editor, case.request, edit).to_bytes()},
        }

    def edit_and_score(cases: Sequence[Case]) -> list[Record]:
        edits = shard.editor.edit(bench, shared, [case.request for case in cases])
        return [
            _record(case, Observation.parse(items[shard.baseline(case).key].facts), after)
            | edit.notes([probe.prompt for probe in case.probes])
            | (saved(case, edit) if shard.save_edits and not isinstance(edit, Unedited) else {})
            for case, edit, after in zip(cases, edits, scorer.observe(cases, edits), strict=True)
        ]

    return in_batches(edit_and_score, shard.cases, cost, backbone.batch_bytes)


def _record(case: Case, before: Observation, after: Observation) -> Record:
    prompt = case.request.prompt.text
    return {
        "case": case.id,
        "prompt": prompt,
        "target": after.target,
        "before": score(case, before, before),
        "after": score(case, after, before),
        "answer_before": before.answer,
        "answer_after": after.answer,
        "diverged": not after.finite,
        "repeated_probes": sum(
            probe.metric.startswith("locality") and probe.prompt.text == prompt for probe in case.probes
        ),
    }

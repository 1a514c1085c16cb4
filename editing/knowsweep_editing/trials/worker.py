"""A worker's side of the editing task: independent edits, in batches that fit memory."""

from collections.abc import Sequence

from knowsweep.models.backbone import Backbone
from knowsweep.models.batching import in_batches
from knowsweep.task import Items, Record
from knowsweep_editing.data.cases import Case
from knowsweep_editing.editors.base import Edit
from knowsweep_editing.editors.context import Workbench
from knowsweep_editing.editors.none import Unedited
from knowsweep_editing.evaluation.drift import before_and_after, for_any_input
from knowsweep_editing.evaluation.drift_data import Exam
from knowsweep_editing.evaluation.metrics import Observation, score
from knowsweep_editing.evaluation.scoring import Scorer
from knowsweep_editing.storage.saved_edit import SavedEdit
from knowsweep_editing.trials.shards import EditShard


def run_shard(backbone: Backbone, shard: EditShard, items: Items) -> list[Record]:
    bench = Workbench(backbone, shard.setup, items)
    scorer = Scorer(bench, shard.metrics)
    shared = [items[artefact.key] for artefact in shard.shared]

    def cost(case: Case) -> int:
        return max(shard.editor.request_bytes(bench, shared, case.request), scorer.case_bytes(case))

    def saved(case: Case, edit: Edit) -> Record:
        name = f"edits/{case.row}.safetensors"
        return {
            "edit": name,
            "files": {name: SavedEdit.of(bench, shard.editor, [case.request], edit).to_bytes()},
        }

    def edit_and_score(cases: Sequence[Case]) -> list[Record]:
        requests = [case.request for case in cases]
        edits = shard.editor.edit(bench, shared, requests)
        examined = [
            for_any_input(shard.editor, shard.setup, *each) for each in zip(requests, edits, strict=True)
        ]
        drifts = before_and_after(scorer, [shard.exams.get(case.id, Exam()) for case in cases], examined)
        return [
            case_record(case, shard.unedited(case, items), after)
            | drift
            | edit.notes([probe.prompt for probe in case.probes])
            | (saved(case, edit) if shard.save_edits and not isinstance(edit, Unedited) else {})
            for case, edit, after, drift in zip(
                cases, edits, scorer.observe(cases, edits), drifts, strict=True
            )
        ]

    return in_batches(edit_and_score, shard.cases, cost, backbone.budget)


def case_record(case: Case, before: Observation, after: Observation) -> Record:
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

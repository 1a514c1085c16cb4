"""What every editor must do, on every module map."""

import hashlib
from dataclasses import replace
from itertools import product

import pytest
import torch

from knowsweep.presets import presets
from knowsweep_editing.evaluation.metrics import Observation, score
from knowsweep_editing.evaluation.scoring import Scorer
from knowsweep_editing.storage.saved_edit import SavedEdit
from tests.harness import STORING, TINY, Experiment
from tests.tiny import MODULE_MAPS

SETTINGS = TINY | STORING
QUIET = {"metrics": {"fluency": False}}


@pytest.fixture(autouse=True)
def brief(monkeypatch, bert):
    """What these tests check depends neither on the length of an answer nor on a good encoder."""
    monkeypatch.setattr("knowsweep_editing.evaluation.scoring.ANSWER_SLACK_TOKENS", 2)
    monkeypatch.setattr("knowsweep_editing.evaluation.scoring.FLUENCY_TOKENS", 30)
    for editor in ("ike", "scoped"):
        monkeypatch.setitem(SETTINGS, editor, STORING[editor] | {"encoder": {"path": str(bert)}})


def assert_same_scores(records, others):
    for record, other in zip(records, others, strict=True):
        assert record["losses"] == pytest.approx(other["losses"], rel=1e-3)
        assert record["drift"]["after"] == pytest.approx(other["drift"]["after"], rel=1e-3)
        inexact = dict.fromkeys(["losses", "trace", "drift"])
        assert record | inexact == other | inexact


def checksum(model):
    tensors = [tensor.cpu().numpy().tobytes() for tensor in model.state_dict().values()]
    return hashlib.sha256(b"".join(tensors)).hexdigest(), [type(module) for module in model.modules()]


@pytest.mark.parametrize("editor", SETTINGS)
def test_it_ships_a_search_space(editor):
    assert {*SETTINGS, "none", "medlasa_paper"} == set(presets("editor"))
    assert editor in presets("search")


@pytest.mark.parametrize(
    ("architecture", "editor"),
    [
        *product(MODULE_MAPS, sorted(TINY.keys() - {"alphaedit"})),
        *product(["llama", "gpt2"], ["alphaedit", *STORING]),
    ],
)
def test_cases_are_independent_and_the_backbone_never_changes(tiny_folders, architecture, editor):
    config = {"drift": {"passages": 1, "question_limit": 0}} | ({} if editor == "lora" else QUIET)
    experiment = Experiment(
        tiny_folders[architecture], editor, dataset={"limit": 3}, config=config, **SETTINGS[editor]
    )
    backbone, shard = experiment.backbone, experiment.shard
    before, records = checksum(backbone.model), experiment.run()
    assert any(record["after"] != record["before"] for record in records)

    with backbone.model.lm_head.register_forward_hook(lambda *_: 1 / 0):
        with pytest.raises(ZeroDivisionError):
            experiment.run()
        items, experiment.items = experiment.items, {}
        with pytest.raises(ZeroDivisionError):  # this time in its artefacts
            experiment.run()
    assert checksum(backbone.model) == before

    backwards = replace(shard, cases=shard.cases[:0:-1])
    assert_same_scores(records[:0:-1], experiment.task.run(backbone, backwards, items))
    backbone.budget.total = 1
    assert_same_scores(records, experiment.task.run(backbone, shard, items))


@pytest.mark.parametrize(
    ("architecture", "dtype"), [("llama", "bf16"), ("llama", "fp16"), ("gpt2", "fp16"), ("gpt_neox", "bf16")]
)
@pytest.mark.parametrize("editor", sorted(TINY.keys() - {"alphaedit"}))
def test_16_bit_backbones_follow_fp32(tiny_folders, architecture, editor, dtype):
    settings = TINY[editor] | {"dataset": {"limit": 2}, "config": QUIET}
    narrow, wide = (
        Experiment(tiny_folders[architecture], editor, backbone={"dtype": each}, **settings)
        for each in (dtype, "fp32")
    )
    assert narrow.backbone.embeddings.weight.element_size() == 2
    wide.prepare(wide.shard)
    # Sampled prefixes, and ranks rounded up from traces, would part ways.
    narrow.items = {
        ours.key: wide.items[theirs.key]
        for ours, theirs in zip(narrow.shard.shared, wide.shard.shared, strict=True)
        if ours.kind in ("sample", "trace")
    }
    for edit, other in zip(narrow.edits(), wide.edits(), strict=True):
        assert edit.losses == pytest.approx(other.losses, rel=0.1)
        ours, theirs = (
            torch.cat([branch.b[each.slot].flatten() for branch in each.stack.branches])
            for each in (edit, other)
        )
        assert ours.dtype == torch.float32
        assert torch.cosine_similarity(ours, theirs, 0) > 0.7


@pytest.mark.parametrize("editor", SETTINGS)
@pytest.mark.parametrize("module_map", MODULE_MAPS)
def test_a_saved_edit_scores_as_it_did(tiny_folders, module_map, editor, tmp_path):
    experiment = Experiment(
        tiny_folders[module_map],
        editor,
        dataset={"limit": 2},
        config=QUIET | {"save_edits": True},
        **SETTINGS[editor],
    )
    record, case = experiment.run()[1], experiment.cases[1]
    (tmp_path / "edit").write_bytes(record["files"][record["edit"]])
    saved, bench = SavedEdit.read(tmp_path / "edit"), experiment.bench
    edit = experiment.shard.editor.restore(bench, saved.manifest.requests, saved.tensors)
    (seen,) = Scorer(bench, experiment.shard.metrics).observe([case], [edit])
    unedited = Observation.parse(experiment.items[experiment.shard.baseline(case).key].facts)
    assert (score(case, seen, unedited), seen.answer) == (record["after"], record["answer_after"])

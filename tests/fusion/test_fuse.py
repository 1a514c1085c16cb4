"""`knowsweep fuse` through the engine."""

import json
import shutil
from base64 import b64encode
from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest
from matplotlib.image import imread

from knowsweep.engine.plan import SweepPlan
from knowsweep.engine.worker import InlinePool
from knowsweep.errors import InputError
from knowsweep.presets import presets
from knowsweep.questions.datasets import SAMPLE
from knowsweep.questions.reader import read_questions
from knowsweep.runs.folder import RunFolder
from knowsweep_fusion.api import Model
from knowsweep_fusion.task import FusionTask
from tests import commands
from tests.fusion.conftest import with_cma
from tests.inline import ask, run_inline, sweep_of

STORED = Path(__file__).parents[1] / "stored"
FEW = ["dataset.train_limit=4", "dataset.valid_limit=4", "dataset.limit=4", "explain.questions=1"]


@pytest.fixture
def fuse(small, tmp_path):
    def run(*arguments, out="out", pool=None):
        assert run_inline(sweep_of("fuse", [*small, f"out={tmp_path / out}", *with_cma(arguments)]), pool)
        return tmp_path / out

    return run


def chances(folder, trial=0):
    return [record["probabilities"] for record in commands.records(folder, trial)]


def test_the_controls_differ_and_are_compared(fuse, capsys):
    out = fuse("experiment=fusion_controls", "seed=0,1", "training.epochs=1", *FEW)
    rows = commands.rows(out)
    assert len({str(chances(out, row["trial"])) for row in rows}) == 14
    assert {row["fusion"] for row in rows if row["link_mrr_graph"]} == {"cma", "rewired", "options_only"}
    assert (rows[0]["linked_questions"], rows[0]["empty_inputs"]) == ("100.0", "0.0")
    assert capsys.readouterr().out.count("not shown") == 6
    assert "The importance of each setting" in (out / "report.html").read_text()


@pytest.mark.parametrize(
    "settings",
    [
        ["fusion.neighbours=3", "fusion.rewired=true"],
        ["fusion=joint"],
        ["fusion=names"],
        ["fusion=finetuned"],
        ["fusion=names", "linker=embedding"],
    ],
)
def test_a_saved_model_answers_as_in_its_run(settings, trial, tmp_path, monkeypatch):
    records = trial(*settings, "dataset.limit=3", "dataset.train_limit=8").run()[-3:]
    (tmp_path / "model").write_bytes(records[0]["files"]["model.safetensors"])
    monkeypatch.setenv("KNOWSWEEP_CACHE", str(tmp_path / "empty"))
    questions = {each.id: each for each in read_questions(SAMPLE / "valid.csv")}
    model = Model(tmp_path / "model")
    for record in records:
        answer = model.ask(questions[record["case"]].text, questions[record["case"]].options)
        assert answer.probabilities == pytest.approx(record["probabilities"], abs=1e-4)
        if "attention" in record:
            assert dict(answer.ranked()) == pytest.approx(dict(record["attention"]), abs=1e-4)


def test_explanations_are_drawn_for_the_report_and_for_a_new_question(fuse, tmp_path, capsys):
    out = fuse("explain.pictures=1", "explain.questions=4")
    page, drawn = ((out / name).read_bytes() for name in ("report.html", "trials/0/explanations/0.png"))
    assert b64encode(drawn) in page and b"comprehensiveness_gain" in page
    assert imread(out / "trials/0/explanations/0.png").shape[1] > 500
    model, picture = f"model={out}/trials/0/model.safetensors", tmp_path / "why.png"
    ask(model, r"question='Wheeze, no fever or pallor, $\frac{x$'", "options=[asthma,5]", f"out={picture}")
    assert (
        "wheeze" in (printed := capsys.readouterr().out.rpartition("Attention:")[2])
        and "pallor (negated)" in printed
    )
    pixels = imread(picture)
    assert (pixels[:30, :90, 0] - pixels[:30, :90, 2] > 0.1).mean() > 0.1  # the first word is orange
    (tmp_path / "explanation.png").write_text("mine")
    with chdir(tmp_path), pytest.raises(InputError, match="would overwrite"):
        ask(model, "question=Wheeze", "options=[asthma,gout]")
    with pytest.raises(InputError, match="either question="):
        ask(model)
    with pytest.raises(InputError, match="not a saved edit or model"):
        ask(f"model={picture}")


def test_a_stored_model_of_format_1_still_answers():
    model = Model(STORED / "fusion-1.safetensors", path=str(STORED / "bert"))
    stored = json.loads((STORED / "fusion-1.json").read_text())
    assert model.ask(stored["question"], stored["options"]).probabilities == pytest.approx(
        stored["probabilities"], abs=1e-4
    )


class Stopping(InlinePool):
    def __init__(self, epoch):
        super().__init__()
        self.epoch, self.run = epoch, []

    def submit(self, seat, job):
        if job.is_stage and job.shards[0].number == self.epoch:
            raise KeyboardInterrupt
        self.run += [job.shards[0].number] if job.is_stage else []
        super().submit(seat, job)


def test_an_interrupted_trial_goes_on_from_its_checkpoint(fuse, tmp_path):
    settings = ["training.epochs=9", "training.patience=3"]
    whole = fuse(*settings, out="whole")
    with pytest.raises(KeyboardInterrupt):
        fuse(*settings, pool=Stopping(3))
    assert [file.name for file in tmp_path.glob("out/trials/0/shards/*.safetensors")] == ["1.safetensors"]
    out = fuse(*settings, pool=(pool := Stopping(None)))
    epochs = int(commands.rows(out)[0]["epochs"])
    assert pool.run == list(range(3, epochs + 1)) and epochs < 9
    assert RunFolder(out).records("0") == RunFolder(whole).records("0")


def test_a_search_prunes_by_epoch_and_saves_only_the_winner(fuse, write):
    # A random encoder can only learn by heart, so validation asks the same again, in all but the same words.
    again = write("again.csv", (SAMPLE / "train.csv").read_text().replace("?", "??"))
    easy = [
        f"dataset.files.valid={again}",
        "training.epochs=12",
        "training.patience=12",
        "training.batch=4",
        "fusion.dropout=0",
    ]
    out = fuse(*easy, "search=questions", "training.lr=choice(1e-6,1e-5,0.01)")
    rows = commands.rows(out)
    assert sorted((row["status"], float(row["training.lr"])) for row in rows) == [
        ("complete", 0.01),
        ("complete", 0.01),
        ("pruned", 1e-6),
        ("pruned", 1e-5),
    ]
    assert {RunFolder(out).result(row["trial"]).stages for row in rows if row["status"] == "pruned"} <= {
        2,
        4,
        8,
    }
    assert [file.parent.name for file in out.glob("trials/*/model.safetensors")] == [rows[-1]["trial"]]
    assert rows[-1]["protocol.split"] == "test"


def test_frozen_and_unfrozen_trials_of_a_search_share_workers(fuse, small):
    (resident,) = SweepPlan(sweep_of("fuse", [*small, "search=fusion"])).residents
    assert resident.gpu_bytes > SweepPlan(sweep_of("fuse", with_cma(small))).residents[0].gpu_bytes
    out = fuse("search=fusion", "search.trials=4", "training.epochs=1", *FEW)
    assert len({row["fusion.unfreeze"] for row in commands.rows(out)}) > 1


@pytest.mark.release
def test_two_ray_workers_train_the_model_that_one_does_even_if_one_is_killed(fuse, small, tmp_path):
    # The last batch holds one question, so one process has nothing to do.
    settings = [
        "fusion.unfreeze=all",
        "fusion.dropout=0",
        "training.batch=13",
        "training.epochs=6",
    ]
    settings += ["training.lr=1e-3", "training.accumulate=2"]
    alone = fuse(*settings, out="alone")
    command = commands.Process(
        tmp_path, "fuse", *with_cma(small), *settings, "training.processes=2", "out=pair"
    )
    commands.until(
        lambda: (tmp_path / "pair/trials/0/shards/0.json").exists() or command.popen.poll() is not None, 300
    )
    workers = [each for each in command.family() if "ray::_Actor" in " ".join(each.cmdline())]
    listening = {
        each.laddr.ip for worker in workers for each in worker.net_connections() if each.status == "LISTEN"
    }
    assert len(workers) == 2 and listening <= {"127.0.0.1", "::ffff:127.0.0.1"}
    workers[1].kill()
    assert "A worker died" in command.finish().stderr
    np.testing.assert_allclose(chances(tmp_path / "pair"), chances(alone), atol=2e-3)
    losses = [
        [record["loss"] for record in RunFolder(each).records("0")[:6]] for each in (tmp_path / "pair", alone)
    ]
    np.testing.assert_allclose(*losses, atol=1e-3)


def test_presets_compose_and_uploads_are_named(small, tmp_path, monkeypatch):
    names = ["medqa", "medmcqa", "headqa", "commonsenseqa", "openbookqa"]
    for name in names:
        shutil.copytree(SAMPLE, tmp_path / "data" / name)
    (tmp_path / "g.csv").write_text("head,relation,tail\na,b,c\n")
    monkeypatch.chdir(tmp_path)
    task = FusionTask()
    for choice in [f"dataset={','.join(names)}", "linker=scispacy"]:  # other tests run every fusion preset
        assert all(
            task.plan(point.config()).stages == 2 for point in sweep_of("fuse", [*with_cma(small), choice])
        )
    config = sweep_of("fuse", [*with_cma(small), "dataset=medqa", "graph.path=g.csv"])[0].config()
    assert task.input_files(config) == [
        *(f"data/medqa/{name}.csv" for name in ("train", "valid", "test")),
        "g.csv",
    ]


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        *(
            (f"graph={name}", "does not exist. Point it at your copy")
            for name in presets("graph")
            if name not in ("sample", "hpo")
        ),
        ("dataset=mmlu", "does not exist"),
        ("dataset=medcf", "medcf holds edits"),
        ("fusion.layers=0", "nothing reads the concepts"),
        ("backbone.gpus=2", "training.processes"),
    ],
)
def test_bad_settings_are_refused_in_planning(setting, message, trial):
    with pytest.raises(InputError, match=message):
        trial(setting)

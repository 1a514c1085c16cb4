"""A real cluster of several nodes. They cannot import the tests, so the toy task must be sent to them."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
import uuid
from types import SimpleNamespace

import pytest

from knowsweep.cluster.session import LOOPBACK, fresh_token
from tests import toy
from tests.commands import ROOT, UNSTARVED, knowsweep, rows, until

pytestmark = pytest.mark.release


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    variables = LOOPBACK | UNSTARVED | fresh_token() | {"RAY_TMPDIR": f"/tmp/ks{os.getpid()}"}
    # No `python` on the nodes' path has Ray, and our code reaches them only as it is sent.
    nodes = {"PATH": "/usr/bin:/bin", "PYTHONPATH": "", "KNOWSWEEP_CACHE": str(folder / "cache")}
    # A dead node is otherwise noticed only after half a minute.
    nodes |= {"RAY_health_check_period_ms": "1000", "RAY_health_check_failure_threshold": "3"}
    process = subprocess.Popen(
        [sys.executable, "-P", ROOT / "tests/ray_cluster.py"],
        cwd=folder,
        env=os.environ | variables | nodes,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )
    try:
        facts = json.loads(process.stdout.readline())
        attach = ["cluster=ray", f"cluster.address={facts['address']}"]
        submit = ["cluster=ray", f"cluster.address={facts['jobs']}", f"cluster.runs={folder}/runs"]
        yield SimpleNamespace(**facts, attach=attach, submit=submit, environment=variables)
    finally:
        process.communicate(timeout=120)
        shutil.rmtree(variables["RAY_TMPDIR"], ignore_errors=True)


def test_each_backbone_gets_its_own_gpus_and_idle_workers_make_way(sweeps, cluster):
    shapes = ["model=half,two", "+gpus={half:0.5,two:2}", "x=range(0,4)", "sleep=0.5"]
    shapes.append("task=tests.toy.Heavy")
    sweeps.start(*cluster.attach, *shapes, environment=cluster.environment).finish()
    assert sweeps.rows("status") == [("complete",)] * 8
    runs = {model: [run for run in sweeps.diary("run") if run["model"] == model] for model in ("half", "two")}
    assert {(run["node"], len(run["gpus"].split(","))) for run in runs["two"]} == {(cluster.raylets[0], 2)}
    assert {run["gpus"] for run in runs["half"]} <= {"0", "1"}
    loads = [entry["pid"] for entry in sweeps.diary("load")]
    assert len(loads) == len(set(loads))
    assert (sweeps.events()["base"], sweeps.events()["offset"]) == (1, 3)
    # A worker has the large item once, as a view of its node's one copy in the object store.
    arrivals = sweeps.diary("new item")
    assert sorted(each["pid"] for each in arrivals) == sorted({run["pid"] for run in sweeps.diary("run")})
    assert all("plasma" in each["place"][0] for each in arrivals)
    assert len({tuple(each["place"]) for each in arrivals}) == len({each["node"] for each in arrivals})


@pytest.mark.parametrize(
    ("setting", "message"), [("+gpus.a=3", "and 2 GPUs. Lower"), ("weights=/no/model", "has no /no/model")]
)
def test_what_cannot_run_is_refused_before_any_trial(sweeps, cluster, setting, message):
    refused = sweeps.start(*cluster.attach, setting, environment=cluster.environment).finish(2)
    assert message in refused.stderr
    assert not sweeps.diary()


def test_a_job_is_submitted_cancelled_resumed_and_fetched(sweeps, cluster):
    here, data = sweeps.folder / "project", sweeps.folder / "data"
    for file in (
        data / "valid.json",
        data / ".env",
        data / "credentials.json",
        here / ".env",
        here / "secret.yaml",
    ):
        file.parent.mkdir(exist_ok=True)
        file.write_text(f"content of {file.name}")
    shutil.copy(toy.CONF / "toy.yaml", here)
    token = f"hf_{uuid.uuid4().hex}"  # drawn, since this file is uploaded with the toy task
    environment = cluster.environment | {"HF_TOKEN": token}

    def run(*arguments, code=0):
        return knowsweep(here, *arguments, code=code, environment=environment)

    submit = ["submit", "run", "-m", "--config-dir=.", "--config-name=toy", *sweeps.settings, *cluster.submit]
    submit += ["x=range(0,8)", "data=../data", "y='$(touch hacked); b'", "sleep=0.7", "workers=1"]
    run(*submit)
    assert "is still" in run(*submit, code=2).stderr
    until(lambda: len(sweeps.diary("done")) > 3)
    run("cancel", sweeps.out)
    until(lambda: "STOPPED" in run("status", sweeps.out).stdout)
    assert len(sweeps.diary("done")) < 24
    run(*submit[:-1], "workers=4")
    until(lambda: len(sweeps.diary("done")) >= 24)
    until(lambda: "SUCCEEDED" in run("status", sweeps.out).stdout)
    assert "Results are in" in run("logs", sweeps.out).stdout
    run("fetch", sweeps.out)
    assert sweeps.rows("x", "status") == [(str(x), "complete") for x in range(8)]
    assert len(sweeps.diary("done")) <= 25
    assert {entry["y"] for entry in sweeps.diary("done")} == {"$(touch hacked); b"}

    found = subprocess.run(
        [
            "grep",
            "-rhaoE",
            f"content of [a-z.]+|{token}",
            cluster.environment["RAY_TMPDIR"],
            sweeps.out,
        ],
        capture_output=True,
        text=True,
    )
    assert set(found.stdout.splitlines()) == {"content of valid.json"}


def test_a_submitted_edit_brings_its_data_and_its_results_come_back(tmp_path, cluster, llama, write_rows):
    write_rows([{"prompt": "What treats gout?", "target": "aspirin"}])
    submit = [
        "submit",
        "edit",
        "editor=lora",
        "editor.steps=2",
        f"backbone.path={llama}",
        "dataset.path=cases.json",
    ]
    knowsweep(tmp_path, *submit, *cluster.submit, "out=run", environment=cluster.environment)

    def ended():
        time.sleep(3)
        state = knowsweep(tmp_path, "status", "run", environment=cluster.environment).stdout
        return any(word in state for word in ("SUCCEEDED", "FAILED"))

    until(ended, 240)
    knowsweep(tmp_path, "fetch", "run", environment=cluster.environment)
    assert [(row["status"], row["cases"]) for row in rows(tmp_path / "run")] == [("complete", "1")]
    assert len(list(tmp_path.glob("run/wandb/offline-run-*"))) == 2


def test_doctor_sees_that_logical_gpus_are_not_real(tmp_path, cluster):
    patient = [*cluster.attach, "seconds=360"]  # three imports of torch, on a machine that may be busy
    report = knowsweep(tmp_path, "doctor", *patient, code=1, environment=cluster.environment).stdout
    assert report.count("ok   versions") == 3
    assert report.count("FAIL edit on a GPU: Ray granted 1 GPUs, but torch") == 2
    assert report.count("FAIL edit on two GPUs") == 1


def test_a_dead_nodes_shards_run_elsewhere(sweeps, cluster):
    """Last, since the node stays dead."""
    driver = sweeps.start(*cluster.attach, "x=range(0,12)", "sleep=0.5", environment=cluster.environment)
    until(lambda: any(run["node"] == cluster.raylets[1] for run in sweeps.diary("run")))
    os.kill(cluster.raylets[1], signal.SIGKILL)
    assert "will run again" in driver.finish().stderr
    assert sweeps.rows("status", "cases") == [("complete", "3")] * 12

"""Fusion and distill give on one GPU and on two what they give on the CPU."""

import json
import multiprocessing
import os
from functools import partial

import pytest
import torch
from torch import distributed

from knowsweep.io.processes import GROUP
from knowsweep_distill.task import DistillTask
from knowsweep_fusion.task import FusionTask
from tests.devices.test_editing import assert_close
from tests.distill.conftest import DEMONSTRATION
from tests.distill.vocabulary import kept_vocabulary  # noqa: F401
from tests.inline import sweep_of
from tests.pretend_gpus import pretend_gpus
from tests.staged import Trial

# Two epochs, so that a checkpoint passes through the host. Dropout would draw otherwise on a real GPU.
TRAINING = ["training.epochs=2", "training.lr=0.01", "training.warmup_steps=0"]
TRAINING += ["dataset.train_limit=4", "dataset.valid_limit=2", "dataset.limit=2"]
ONE_DEMONSTRATION = {"author": "", "role": "Help.", "examples": [DEMONSTRATION]}
EXHAUSTIVE = pytest.mark.exhaustive


def records_of(task, config, device):
    trial = Trial(task(), config)
    assert trial.loaded.backbone.device.type == device
    return [record | {"files": sorted(record.get("files", ()))} for record in trial.run()]


def member_of_two(task, config, folder, is_real, rank):
    """As the engine sets a worker up: it sees one GPU, and meets its partner through a file."""
    meeting = str(folder / "meeting")
    os.environ[GROUP] = json.dumps([rank, 2, {"file": meeting, "host": "127.0.0.1"}])
    os.environ["KNOWSWEEP_CACHE"] = str(folder / f"member-{rank}")
    os.environ["GLOO_SOCKET_IFNAME"] = os.environ["NCCL_SOCKET_IFNAME"] = "lo"
    if is_real:
        os.environ["CUDA_VISIBLE_DEVICES"] = str(rank)
        return records_of(task, config, "cuda")
    distributed.init_process_group("gloo", store=distributed.FileStore(meeting, 2), rank=rank, world_size=2)
    with pretend_gpus(1):
        return records_of(task, config, "cuda")


@pytest.fixture(params=[1, pytest.param(2, marks=EXHAUSTIVE)])
def compare(request, on, tmp_path):
    """These tasks use two GPUs as two processes that train one model."""

    def run(task, command, arguments):
        config = sweep_of(command, [*TRAINING, *arguments])[0].config()
        with on(0):
            expected = records_of(task, config, "cpu")
        if request.param == 1:
            with on(1):
                found = records_of(task, config, "cuda")
        else:
            is_real = request.config.getoption("--real-gpus")
            if is_real and torch.cuda.device_count() < 2:
                pytest.skip("It needs 2 GPUs.")
            with multiprocessing.get_context("spawn").Pool(2) as pool:
                member = partial(member_of_two, task, config, tmp_path, is_real)
                found, _ = pool.map_async(member, range(2), 1).get(300)
        assert_close(found, expected)

    return run


@pytest.mark.parametrize(
    "fusion",
    [
        "cma",
        *(
            pytest.param(each, marks=EXHAUSTIVE)
            for each in ("finetuned", "joint", "names", "options_only", "rewired", "shuffled", "text_only")
        ),
    ],
)
def test_fusion(compare, bert, fusion):
    sizes = ["fusion.heads=2", "fusion.dropout=0", "graph_encoder.steps=2", "explain.pictures=0"]
    compare(FusionTask, "fuse", [f"fusion={fusion}", f"backbone.path={bert}", *sizes])


def test_the_path_model(compare, bert):
    compare(FusionTask, "fuse", [f"backbone.path={bert}", "explain.pictures=0"])


@pytest.mark.parametrize(
    ("student", "kind"),
    [
        ("ftc", "t5"),
        *(
            pytest.param(*each, marks=EXHAUSTIVE)
            for each in [("ftc", "bert"), ("ftc", "teacher"), ("sft", "bert"), ("ftcr", "t5")]
        ),
    ],
)
def test_distill(compare, request, teacher, write_rows, student, kind):
    auxiliary = [
        f"teacher.path={teacher}",
        "teacher.max_tokens=3",
        f"bits.path={teacher}",
        "bits.questions=1",
    ]
    auxiliary += [
        "screen.enabled=false",
        f"demonstrations={write_rows(ONE_DEMONSTRATION)}",
        "student.dropout=0",
    ]
    backbone = f"backbone.path={request.getfixturevalue(kind)}"
    compare(DistillTask, "distill", [f"student={student}", backbone, *auxiliary])

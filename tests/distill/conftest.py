import json

import pytest

from knowsweep_distill.task import DistillTask
from tests.distill.vocabulary import kept_vocabulary  # noqa: F401
from tests.inline import run_inline, sweep_of
from tests.staged import Trial

DEMONSTRATION = {"question": "What helps gout?", "options": ["Rest", "Beer"], "overall": "It hurts."}
DEMONSTRATION |= {"specific": ["Good.", "Bad."], "answer": "(a)"}


@pytest.fixture
def small(bert, teacher, tmp_path):
    """Settings that suit the tiny models. Those that name the teacher come last."""
    (tmp_path / "one.json").write_text(
        json.dumps({"author": "a model", "role": "Help.", "examples": [DEMONSTRATION]})
    )
    training = ["training.epochs=1", "training.lr=0.01", "training.warmup_steps=0", "dataset.train_limit=4"]
    auxiliary = [
        "screen.enabled=false",
        f"bits.path={teacher}",
        "bits.questions=2",
        f"demonstrations={tmp_path}/one.json",
    ]
    return [f"backbone.path={bert}", "wandb.mode=disabled", *training, *auxiliary]


@pytest.fixture
def local(teacher):
    return [f"teacher.path={teacher}", "teacher.max_tokens=12", "structured_replies=false"]


@pytest.fixture
def trial(small, local):
    def make(*changes):
        own_teacher = any(each.startswith("teacher=") for each in changes)
        return Trial(
            DistillTask(), sweep_of("distill", [*small, *local * (not own_teacher), *changes])[0].config()
        )

    return make


@pytest.fixture
def distill(small, tmp_path):
    def run(*arguments, out="out", succeeds=True):
        assert run_inline(sweep_of("distill", [*small, f"out={tmp_path / out}", *arguments])) == succeeds
        return tmp_path / out

    return run

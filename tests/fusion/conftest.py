import pytest

from knowsweep_fusion.task import FusionTask
from tests.inline import sweep_of
from tests.staged import Trial


@pytest.fixture
def small(bert):
    """Settings that suit the tiny encoder."""
    sizes = ["fusion.heads=2", "graph_encoder.steps=4", "explain.pictures=0", "explain.questions=3"]
    training = ["training.epochs=2", "training.lr=0.01", "training.warmup_steps=0", "training.batch=16"]
    return [f"backbone.path={bert}", "wandb.mode=disabled", *sizes, *training]


@pytest.fixture
def trial(small):
    return lambda *changes: Trial(FusionTask(), sweep_of("fuse", [*small, *changes])[0].config())

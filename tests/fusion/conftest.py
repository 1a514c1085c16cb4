import pytest

from knowsweep_fusion.task import FusionTask
from tests.inline import sweep_of
from tests.staged import Trial


@pytest.fixture
def small(bert):
    """Settings that suit the tiny encoder."""
    sizes = ["fusion.heads=2", "graph_encoder.steps=4", "explain.pictures=0", "explain.questions=3"]
    training = ["training.epochs=2", "training.lr=0.01", "training.warmup_steps=0", "training.batch=16"]
    return [f"backbone.path={bert}", "wandb.mode=disabled", "linker=alias", *sizes, *training]


def with_cma(changes):
    """Most tests are of the paper's model."""
    is_chosen = any(each.startswith(("fusion=", "experiment=")) for each in changes)
    return [*["fusion=cma"] * (not is_chosen), *changes]


@pytest.fixture
def trial(small):
    return lambda *changes: Trial(FusionTask(), sweep_of("fuse", [*small, *with_cma(changes)])[0].config())

"""The shared training loop, against a plain one with transformers' schedule."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from transformers import get_linear_schedule_with_warmup

from knowsweep.errors import InputError
from knowsweep.io.artefacts import Item
from knowsweep.questions.model import MultipleChoiceModel
from knowsweep.questions.task import Epoch, TrainingSettings
from knowsweep.questions.training import batches_of, best_weights, run_epoch

FEATURES = torch.randn(90, 3, 6, generator=torch.Generator().manual_seed(0))
ANSWERS = FEATURES[..., 0].argmax(1)
SETTINGS = {"lr": 0.02, "epochs": 4, "batch": 8, "warmup_steps": 5, "weight_decay": 0.1, "clip": 0.5}


class Small(MultipleChoiceModel):
    def __init__(self):
        super().__init__()
        torch.manual_seed(1)
        self.backbone, self.head = torch.nn.Linear(6, 5), torch.nn.Linear(5, 1, bias=False)

    def scores(self, examples):
        self.seen = (scores := self.head(self.backbone(torch.stack(list(examples))).tanh())[..., 0]).dtype
        return scores


def train(tmp_path, build=Small, **changes):
    """Each epoch from a checkpoint on disk."""
    settings, checkpoint, records = TrainingSettings(**SETTINGS | changes), None, []
    sets = [
        SimpleNamespace(questions=[SimpleNamespace(answer=int(a)) for a in part])
        for part in (ANSWERS[:50], ANSWERS[50:])
    ]
    for number in range(1, settings.epochs + 1):
        end = run_epoch(
            Epoch(number, settings, 0, *sets, None), build, FEATURES[:50], FEATURES[50:], checkpoint
        )
        (tmp_path / "checkpoint").write_bytes(end.checkpoint.to_bytes())
        checkpoint = Item.read(tmp_path / "checkpoint")
        records.append(end.record)
        if end.last:
            break
    return best_weights(checkpoint), records


@pytest.mark.parametrize("accumulate", [1, 3])
def test_epochs_from_checkpoints_equal_one_plain_loop(accumulate, tmp_path):
    model, history = Small(), []
    groups = [{"params": [model.backbone.weight], "lr": 0.01}, {"params": [model.head.weight]}]
    groups.append({"params": [model.backbone.bias], "lr": 0.01, "weight_decay": 0})
    optimiser = torch.optim.AdamW(groups, 0.02, weight_decay=0.1)
    schedule = get_linear_schedule_with_warmup(optimiser, 5, 4 * 7)
    for epoch in range(1, 5):
        for batch in batches_of(50, TrainingSettings(**SETTINGS), 0, epoch):
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(model.scores(FEATURES[batch]), ANSWERS[batch]).backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 0.5)
            optimiser.step()
            schedule.step()
        right = int((model.scores(FEATURES[50:]).argmax(1) == ANSWERS[50:]).sum())
        history.append((right, {name: each.copy() for name, each in model.weights().items()}))

    weights, records = train(tmp_path, accumulate=accumulate, backbone_lr=0.01)
    assert [record["right"].count("1") for record in records] == [right for right, _ in history]
    assert history[-1][0] > history[0][0]
    for name, expected in max(history, key=lambda each: each[0])[1].items():
        np.testing.assert_allclose(weights[name], expected, atol=1e-5)


def test_training_stops_when_patience_runs_out(tmp_path):
    _, records = train(tmp_path, lr=0.1, epochs=50, patience=2)
    rights = [record["right"].count("1") for record in records]
    assert len(records) == rights.index(max(rights)) + 3 < 50
    assert len(train(tmp_path, lr=1e-9, epochs=50, patience=2, warmup_steps=7 * 6)[1]) == 8


def test_precision_may_change_between_trials_in_one_process(tmp_path):
    """This pins the one private call to Accelerate, in `knowsweep.questions.distributed`."""
    for precision, dtype in (("bf16", torch.bfloat16), ("fp32", torch.float32)):
        model = Small()
        weights, _ = train(tmp_path, lambda model=model: model, epochs=1, precision=precision)
        assert model.seen == dtype and weights["head.weight"].dtype == np.float32


def test_divergence_is_an_error(tmp_path):
    with pytest.raises(InputError, match=r"Lower training\.lr"):
        train(tmp_path, lr=1e38)

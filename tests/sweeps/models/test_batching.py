from unittest import mock

import pytest
import torch

from knowsweep.models.batching import Budget, in_batches
from tests.pretend_gpus import pretend_gpus


@pytest.fixture(autouse=True)
def collections(monkeypatch):
    """A real garbage collection takes a quarter of a second once transformers is imported."""
    monkeypatch.setattr("knowsweep.models.batching.gc", fake := mock.Mock())
    return fake.collect


def run(inputs, budget, memory=1000):
    batches, budget = [], Budget(budget) if isinstance(budget, int) else budget

    def work(batch):
        batches.append(list(batch))
        if sum(batch) > memory:
            raise torch.OutOfMemoryError
        return [-each for each in batch]

    assert in_batches(work, inputs, lambda each: each, budget) == [-each for each in inputs]
    return batches


def test_batches_fit_the_budget_and_hold_like_sizes():
    assert run([1, 5, 30, 1, 5, 1], budget=10) == [[30], [5, 5], [1, 1, 1]]


def test_batches_are_even():
    assert [len(batch) for batch in run([1] * 12, budget=10)] == [6, 6]


def test_running_out_of_memory_halves_the_batch(collections):
    assert [len(batch) for batch in run([1] * 8, budget=100, memory=3)] == [8, 4, 2, 2, 2, 2]
    assert collections.call_count == 2


def test_a_halved_budget_stays_halved():
    budget = Budget(8)
    assert [len(batch) for batch in run([1] * 8, budget, memory=5)] == [8, 4, 4]
    assert [len(batch) for batch in run([1] * 8, budget, memory=5)] == [4, 4]


def test_a_small_batch_that_fails_does_not_leave_a_tiny_budget():
    run([1] * 8, budget := Budget(100), memory=1)
    assert budget.total == 50


def test_kept_matrices_are_made_once_and_leave_room_on_a_gpu():
    made = []

    def make(device):
        made.append(device.type)
        return torch.zeros(100, device=device)

    with pretend_gpus(1):
        budget, recipes = Budget(1500), dict.fromkeys("abc", (torch.device("cuda:0"), make))
        for _ in range(2):
            assert [each.is_cuda for each in budget.keep(recipes, workspace=600)] == [True, True, False]
        assert (made, budget.spare) == (["cuda"] * 3, 700)
        assert not budget.keep({"d": recipes["a"]}, workspace=2000)[0].is_cuda and budget.spare == 1500


def test_one_input_that_cannot_fit_is_an_error():
    with pytest.raises(torch.OutOfMemoryError):
        run([5, 1], budget=100, memory=3)

import pytest
import torch

from knowsweep.toolkit.batching import in_batches


def run(inputs, budget, memory=1000):
    batches = []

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


def test_running_out_of_memory_halves_the_batch():
    assert [len(batch) for batch in run([1] * 8, budget=100, memory=3)] == [8, 4, 2, 2, 2, 2]


def test_one_input_that_cannot_fit_is_an_error():
    with pytest.raises(torch.OutOfMemoryError):
        run([5, 1], budget=100, memory=3)

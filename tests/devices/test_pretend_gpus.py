"""The imitation refuses what CUDA refuses, or the other tests here could not fail."""

import pytest
import torch

from tests.pretend_gpus import pretend_gpus

REFUSED = {
    "a product across GPUs": lambda host, first, second: first @ second,
    "a sum with the host": lambda host, first, second: first + host,
    "a number from another GPU": lambda host, first, second: second * first.sum(),
    "indices from another GPU": lambda host, first, second: second[first.long()],
    "GPU indices into the host": lambda host, first, second: host[first.long()],
    "index_select from the host": lambda host, first, second: first.index_select(0, torch.tensor([0])),
    "a tensor made without a device": lambda host, first, second: torch.cat([first, torch.zeros(1, 2)]),
    "NumPy": lambda host, first, second: first.numpy(),
    "the host's generator": lambda host, first, second: first.uniform_(generator=torch.Generator()),
}


@pytest.mark.parametrize("name", REFUSED)
def test_it_refuses(name):
    with pretend_gpus(2), pytest.raises((RuntimeError, TypeError), match=r"cuda|same device"):
        REFUSED[name](torch.eye(2), torch.eye(2).cuda(), torch.eye(2, device="cuda:1"))


def test_gradients_come_back_to_their_own_device():
    with pretend_gpus(2):
        weight = torch.ones(2, device=0).requires_grad_()
        (weight.to(1) * torch.tensor(3.0))[torch.tensor([0])].sum().backward()
        assert (str(weight.grad.device), weight.grad.tolist()) == ("cuda:0", [3, 0])


def test_memory_runs_out_and_comes_back():
    with pretend_gpus(1, capacity=1000):
        held = torch.zeros(200, device="cuda")
        assert torch.cuda.mem_get_info(0) == (200, 1000)
        with pytest.raises(torch.OutOfMemoryError):
            held + 1
        del held
        assert torch.cuda.mem_get_info(0) == (1000, 1000)


def test_a_graph_replays_on_the_same_memory_and_cannot_wait_for_the_gpu():
    with pretend_gpus(1):
        source, graph = torch.ones(2, device="cuda"), torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=None):
            doubled = 2 * source
        source += 2
        graph.replay()
        assert doubled.tolist() == [6, 6]
        for waits in (source.tolist, source.nonzero, source.sum().item, torch.ones(2).cuda):
            with torch.cuda.graph(graph, stream=None), pytest.raises(RuntimeError, match="capturing"):
                waits()

import copy

import pytest
import torch
from torch import nn
from transformers.models.gemma2.modeling_gemma2 import Gemma2RMSNorm
from transformers.models.llama.modeling_llama import LlamaRMSNorm
from transformers.pytorch_utils import Conv1D

from knowsweep.models import kernels
from knowsweep.models.elementwise import FusedNorms
from knowsweep.models.kernels import PackedLinears
from knowsweep_editing.api import load
from tests.devices.test_editing import assert_close
from tests.harness import TINY, Experiment

pytestmark = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")


@pytest.fixture
def packs(monkeypatch):
    """Has the packed kernel win for every weight, and lists those that are packed."""
    packed, pack = [], kernels._pack
    monkeypatch.setattr(kernels, "_SMALLEST", 1)
    monkeypatch.setattr(kernels, "_wins", lambda _: [True] * 3)
    monkeypatch.setattr(kernels, "_pack", lambda matrix: packed.append(matrix.shape) or pack(matrix))
    return packed


def frozen():
    torch.manual_seed(0)
    layers = [nn.Linear(24, 40), nn.Tanh(), Conv1D(16, 40), nn.Linear(16, 8, bias=False)]
    for norm in (LlamaRMSNorm(8, 0.1), Gemma2RMSNorm(8)):
        nn.init.normal_(norm.weight)
        layers.append(norm)
    return nn.Sequential(*layers).requires_grad_(False)


@pytest.mark.parametrize("rows", [0, 1, 30, 200])
def test_outputs_and_two_derivatives_equal_torchs(packs, rows):
    model, inputs = frozen(), torch.randn(1, rows, 24, requires_grad=True)

    def results():
        (first,) = torch.autograd.grad((outputs := model(inputs)).square().sum(), inputs)
        (again,) = torch.autograd.grad(model(inputs).square().sum(), inputs, create_graph=True)
        return outputs, first, torch.autograd.grad(again.square().sum(), inputs), model(inputs.detach())

    expected = results()
    PackedLinears(model, 10**6, backward=True).enable()
    FusedNorms(model).enable()
    torch.testing.assert_close(results(), expected, rtol=1e-3, atol=1e-4)
    assert ["forward" in vars(norm) for norm in model[4:]] == [True, False]
    assert len(packs) == (6 if rows else 0)


def test_a_changed_or_trained_weight_is_not_taken_from_its_copy(packs):
    model, plain, inputs = frozen(), frozen(), torch.randn(5, 24)
    PackedLinears(model, 10**6, backward=True).enable()
    model(inputs)
    for each in (model, plain):
        each[0].weight.mul_(2)
        each[3].requires_grad_()
        each(inputs).sum().backward()
    torch.testing.assert_close(model[3].weight.grad, plain[3].weight.grad)


def test_copies_keep_to_their_allowance(packs):
    model = frozen()
    packed = PackedLinears(model, 2 * 4 * (24 * 40 + 16 * 8), backward=True)
    packed.enable()
    model(torch.randn(5, 24))
    assert (packed.bytes, packs) == (2 * 4 * (24 * 40 + 16 * 8), [(40, 24), (8, 16)])


def test_a_shape_is_timed_once(tmp_path, monkeypatch):
    monkeypatch.setenv("KNOWSWEEP_CACHE", str(tmp_path))
    matrices = [torch.randn(64, 32)] * 2
    first = kernels._wins(matrices)
    monkeypatch.setattr(kernels, "_speed_ups", lambda _: [9.0, 1.0, 9.0])
    assert kernels._wins(matrices) == first
    assert kernels._wins([each.T for each in matrices]) == [True, False, True]


@pytest.mark.parametrize(("family", "editor"), [("llama", "lora"), ("gpt2", "mend")])
def test_a_trial_gives_the_same_records(tiny_folders, request, family, editor):
    def run():
        config = {"metrics": {"fluency": False}}
        return Experiment(
            tiny_folders[family], editor, dataset={"limit": 2}, config=config, **TINY[editor]
        ).run()

    expected, packs = run(), request.getfixturevalue("packs")
    assert_close(run(), expected)
    assert packs


def test_the_stock_model_stays_stock(llama, packs):
    model = load(llama)
    model.ask("What treats gout?", max_tokens=1)
    assert packs and copy.deepcopy(model.transformers)(torch.tensor([[1]])).logits.isfinite().all()

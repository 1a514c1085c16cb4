"""Every editor on every shipped decoder's real dimensions, with no weights, against 40 and 80 GB."""

import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM

from knowsweep.cli.help import offered_presets
from knowsweep.io.artefacts import Item
from knowsweep.models import checkpoints, decoder
from knowsweep.models.backbone import Backbone
from knowsweep.models.files import BackboneSettings, ModelFiles
from knowsweep.models.pretrained import DTYPES
from knowsweep.presets import presets
from knowsweep.settings import preset
from knowsweep_editing.commands import EDIT
from knowsweep_editing.covariance.linalg import INVERSE_BYTES
from knowsweep_editing.covariance.moments import covariance_bytes
from knowsweep_editing.data.datasets import SAMPLE
from knowsweep_editing.editors.alphaedit import EIGEN_BYTES
from knowsweep_editing.editors.base import editor_preset
from knowsweep_editing.editors.context import EditContext
from knowsweep_editing.evaluation.scoring import Scorer
from knowsweep_editing.task import EditingTask
from tests.harness import TINY, Experiment
from tests.pretend_gpus import pretend_gpus
from tests.tiny import save_tiny_model, tiny_tokenizer

# The model type, layers, width, MLP width, heads, key heads and vocabulary, and billions of parameters.
DIMENSIONS = {
    "biomedlm": ("gpt2", 32, 2560, None, 20, None, 28896, 2.6),
    "chatdoctor-13b": ("llama", 40, 5120, 13824, 40, 40, 32000, 13.0),
    "gpt-j-6b": ("gptj", 28, 4096, None, 16, None, 50400, 6.05),
    "gpt2": ("gpt2", 12, 768, None, 12, None, 50257, 0.124),
    "gpt2-medium": ("gpt2", 24, 1024, None, 16, None, 50257, 0.355),
    "gpt2-xl": ("gpt2", 48, 1600, None, 25, None, 50257, 1.56),
    "llama-3.1-8b": ("llama", 32, 4096, 14336, 32, 8, 128256, 8.03),
    "medgemma-4b-it": ("gemma3", 34, 2560, 10240, 8, 4, 262208, 4.3),
    "meditron-7b": ("llama", 32, 4096, 11008, 32, 32, 32017, 6.74),
    "mistral-7b": ("mistral", 32, 4096, 14336, 32, 8, 32768, 7.25),
    "qwen2.5-7b": ("qwen2", 28, 3584, 18944, 28, 4, 152064, 7.62),
    "qwen3-8b": ("qwen3", 36, 4096, 12288, 32, 8, 151936, 8.19),
    "smollm2-1.7b-instruct": ("llama", 24, 2048, 8192, 32, 32, 49152, 1.71),
    "smollm2-135m": ("llama", 30, 576, 1536, 9, 3, 49152, 0.135),
    "smollm2-360m-instruct": ("llama", 32, 960, 2560, 15, 5, 49152, 0.362),
}
KEYS = "num_hidden_layers hidden_size intermediate_size num_attention_heads num_key_value_heads vocab_size"


def weightless(name, folder, monkeypatch):
    kind, *sizes, billions = DIMENSIONS[name]
    sizes = {key: size for key, size in zip(KEYS.split(), sizes, strict=True) if size}
    if kind == "gemma3":
        vision = {
            "hidden_size": 1152,
            "intermediate_size": 4304,
            "num_hidden_layers": 27,
            "num_attention_heads": 16,
        }
        sizes = {"text_config": sizes, "vision_config": vision}
    config = AutoConfig.for_model(kind, **sizes, **{"tie_word_embeddings": True} if "smollm" in name else {})
    settings = BackboneSettings.parse(preset("backbone", name))
    with torch.device("meta"):
        model = AutoModelForCausalLM.from_config(config, dtype=DTYPES[settings.dtype])
    assert model.num_parameters() == pytest.approx(billions * 1e9, rel=0.01)
    files = ModelFiles(settings, folder, config.to_dict(), {}, name, name, 0, model.num_parameters(), False)
    monkeypatch.setattr(checkpoints, "find_model", lambda _: files)
    monkeypatch.setattr(decoder, "tokenizer_of", lambda _: tiny_tokenizer())
    monkeypatch.setattr(decoder, "_load_frozen", lambda *_: model.eval().requires_grad_(False))
    # These two read numbers, which a model without weights does not have.
    monkeypatch.setattr(Backbone, "_switch_to_packed_attention", lambda self: self.use_stock_attention(False))
    monkeypatch.setattr("knowsweep_editing.training.mlp_gain", lambda *_: kind != "gemma3")
    return Backbone(checkpoints.locate(settings))


def test_every_shipped_decoder_is_here():
    assert {name.rstrip("*") for name in offered_presets(EDIT)["backbone"]} == {*DIMENSIONS, "custom"}


@pytest.mark.parametrize("name", DIMENSIONS)
def test_every_editor_plans_and_fits(name, bert, tmp_path, monkeypatch):
    backbone, task = weightless(name, tmp_path, monkeypatch), EditingTask()
    down, peaks = backbone.weights(["down"], [0])[0], {}
    assert backbone.checkpoint.mlp_width == down.inputs
    for editor in presets("editor"):
        settings = editor_preset(editor, name, "medcf")
        settings |= {"encoder": {"path": str(bert)}} if "encoder" in settings else {}
        config = {"backbone": preset("backbone", name), "dataset": preset("dataset", "sample")}
        plan = task.plan(config | {"editor": settings})
        shard, case = plan.shards[0], plan.shards[0].cases[0]
        context = EditContext(backbone, shard.setup, {})
        flat_trace = {"probabilities": torch.ones(2, 1, backbone.layers).numpy()}
        shared = [Item({"texts": ["The man went"] * settings.get("prefixes", 0)}, flat_trace)]
        needed = [shard.editor.request_bytes(context, shared, case.request)]
        needed.append(Scorer(context, shard.metrics).case_bytes(case))
        for need in (each for outer in shard.shared for each in (outer, *outer.needs)):
            if need.kind == "covariance":
                assert need.spec["tokens"] >= 2 * down.inputs
                # Kept inverses may leave only their own workspace for a batch.
                needed += [covariance_bytes(backbone, down), INVERSE_BYTES * down.inputs**2 + needed[0]]
            needed.append(EIGEN_BYTES * down.inputs**2 * (need.kind == "eigenbasis"))
        peaks[editor] = max(needed)
    for gigabytes, cases_at_once in ((40, 1), (80, 3)):
        budget = decoder.GPU_SHARE_FOR_BATCHES * (gigabytes * 2**30 - plan.resident.gpu_bytes)
        assert {editor for editor, peak in peaks.items() if peak * cases_at_once > budget} == set()


def test_a_covariance_is_inverted_once_for_a_sequence(llama, monkeypatch):
    inverted, inverse = [], torch.Tensor.inverse
    monkeypatch.setattr(torch.Tensor, "inverse", lambda matrix: inverted.append(1) or inverse(matrix))
    config = {"mode": "sequential", "metrics": {"fluency": False, "generation": False}}
    Experiment(llama, "memit", dataset={"limit": 3}, config=config, **TINY["memit"]).run()
    assert len(inverted) == TINY["memit"]["span"]


def test_covariances_too_large_for_the_gpu_together_give_the_same_edit(tmp_path):
    """Four of 512 features take 8 MB in float64, and inverting one takes 6."""
    folder = save_tiny_model("llama", tmp_path, intermediate_size=512)
    corpus = tmp_path / "corpus.md"
    corpus.write_text((SAMPLE / "train.json").read_text())
    settings = {
        "layers": [0, 1, 2, 3],
        "prefixes": 0,
        "steps": 2,
        "covariance_tokens": 1024,
        "corpus": corpus,
    }
    settings |= {"dataset": {"limit": 1}, "config": {"metrics": {"fluency": False, "generation": False}}}
    (expected,) = Experiment(folder, "memit", **settings).edits()
    with pretend_gpus(1) as memory:
        experiment = Experiment(folder, "memit", backbone={"batch_gb": 0.012}, **settings)
        memory.capacity = memory.used[0] + 15_000_000
        (edit,) = experiment.edits()
        assert {each.is_cuda for each in experiment.backbone.budget.kept.values()} == {True, False}
        for ours, theirs in zip(edit.stack.factors, expected.stack.factors, strict=True):
            torch.testing.assert_close(ours.cpu(), theirs, atol=1e-4, rtol=1e-4)

"""Every editor and mode gives on one GPU and on two what it gives on the CPU."""

from itertools import cycle, product
from unittest import mock

import numpy as np
import pytest
import torch
from peft import PeftModel
from transformers import AutoModelForCausalLM

from knowsweep.io.artefacts import ArtefactCache, Item
from knowsweep.presets import presets
from knowsweep_editing.api import load
from knowsweep_editing.commands.trace import trace_and_draw
from knowsweep_editing.editors.base import editor_preset, parse_editor
from knowsweep_editing.training import updates
from tests.harness import MEMORY_BASED, TINY, Experiment, tiny_settings
from tests.tiny import ARCHITECTURES, DENSE

SHORT = {
    "steps": 2,
    "covariance_tokens": 320,
    "meta_steps": 1,
    "valid_cases": 2,
    "train_cases": 4,
    "noise_samples": 2,
}
# The layers lie on both GPUs.
SPANNING = {
    "ft": [0, 3],
    "memit": [0, 3],
    "alphaedit": [0, 3],
    "pmet": [0, 3],
    "mend": [0, 3],
    "anyedit": [0, 3],
    "ultraedit": [0, 3],
    "wise": [2],
    "rome": [2],
    "grace": [3],
}
AS_MEMIT, COVERED = ("alphaedit", "pmet"), ("none", "rome", "medlasa_paper")  # these have no tensor code
WITHOUT_MLP = ("none", "lora", "medlasa", "medlasa_paper", "ike")
EDITORS_AND_MODES = [
    (editor, mode)
    for editor in presets("editor")
    for mode in parse_editor(editor_preset(editor, None, None)).modes
]


def combinations():
    """`make gpu-check` runs them all. In `make release-check` each editor meets one family, on two GPUs.

    Two find every fault that one would. There, a sequence stands for a batch, and for a single edit too
    where entries are learnt apart or the code is MEMIT's.
    """
    family_of = dict(zip(presets("editor"), cycle(DENSE), strict=False))
    for editor, mode in EDITORS_AND_MODES:
        is_sampled = mode == "sequential" or (mode == "single" and editor not in (*MEMORY_BASED, *AS_MEMIT))
        for family, gpus in product(ARCHITECTURES if editor in WITHOUT_MLP else DENSE, (1, 2)):
            is_chosen = is_sampled and (family, gpus) == (family_of[editor], 2) and editor not in COVERED
            yield pytest.param(
                editor, mode, family, gpus, marks=pytest.mark.release if is_chosen else pytest.mark.exhaustive
            )


def assert_close(found, expected):
    if isinstance(expected, dict):
        assert found.keys() == expected.keys()
        found, expected = [found[key] for key in expected], list(expected.values())
    if isinstance(expected, list | tuple):
        for ours, theirs in zip(found, expected, strict=True):
            assert_close(ours, theirs)
    else:
        assert found == (
            pytest.approx(expected, rel=5e-3, abs=0.011) if type(expected) is float else expected
        )


@pytest.mark.parametrize(("editor", "mode", "family", "count"), list(combinations()))
def test_records_equal_the_cpus(on, tiny_folders, bert, editor, mode, family, count):
    fields = parse_editor(editor_preset(editor, None, None)).model_dump()
    changes = SHORT | {"layers": SPANNING.get(editor)}
    settings = tiny_settings(editor, bert) | {key: value for key, value in changes.items() if key in fields}
    config = {
        "mode": mode,
        "save_edits": editor != "none",
        "metrics": {"fluency": False, "generation": mode == "single"},
    }
    config["drift"] = {"passages": int(mode == "single"), "question_limit": int(mode != "single")}
    samples, found = {}, []
    for gpus in (0, count):
        with on(gpus):
            backbone = {"gpus": gpus or 1}
            experiment = Experiment(
                tiny_folders[family],
                editor,
                backbone=backbone,
                dataset={"limit": 2, "max_target_tokens": 3},
                config=config,
                **settings,
            )
            devices = {str(each.device) for each in experiment.backbone.model.parameters()}
            assert devices == ({f"cuda:{gpu}" for gpu in range(gpus)} or {"cpu"})
            experiment.items = dict(samples)  # one token drawn otherwise would change all that follows
            found.append([record | {"files": len(record.get("files", ()))} for record in experiment.run()])
        samples = {key: item for key, item in experiment.items.items() if "texts" in item.facts}
        assert_close(found[-1], found[0])


@pytest.mark.parametrize(
    ("editor", "family"),
    [
        pytest.param(*each, marks=[pytest.mark.exhaustive] * (each != ("lora", "llama")))
        for each in product(["lora", "ft"], DENSE)
    ],
)
def test_steps_replayed_as_a_cuda_graph_train_as_the_cpu_does(on, tiny_folders, editor, family):
    config, found = {"metrics": {"fluency": False, "generation": False}}, []
    for gpus in (0, 1):
        with on(gpus), mock.patch.object(updates, "Replayed", wraps=updates.Replayed) as replayed:
            trial = Experiment(
                tiny_folders[family],
                editor,
                backbone={"cuda_graphs": True},
                dataset={"limit": 2},
                config=config,
                **TINY[editor],
            )
            found.append(trial.run())
        assert replayed.called == bool(gpus)
    assert_close(*found)


@pytest.mark.parametrize(
    ("tracing", "isolation", "family"),
    [
        pytest.param(*each, marks=[pytest.mark.exhaustive] * (each != ("exact", "window", "llama")))
        for each in product(["exact", "fast"], ["window", "sever"], ARCHITECTURES)
    ],
)
def test_whole_traces_equal_the_cpus(on, tiny_folders, tmp_path, tracing, isolation, family):
    config = {
        "prompt": "Which drug?",
        "subject": None,
        "answer": None,
        "out": tmp_path / "map.svg",
        "seed": 0,
    }
    config |= {"tracing": tracing, "isolation": isolation, "noise_samples": 2, "prompt_format": "plain"}
    maps = []
    for gpus in (0, 1, 2):
        with on(gpus):
            trace_and_draw(config | {"backbone": {"path": str(tiny_folders[family]), "gpus": gpus or 1}})
            (file,) = (ArtefactCache().folder / "trace").iterdir()
        maps.append(Item.read(file).arrays["probabilities"])
        np.testing.assert_allclose(maps[-1], maps[0], rtol=1e-2, atol=1e-5)


@pytest.mark.parametrize("gpus", [pytest.param(1, marks=pytest.mark.exhaustive), 2])
@pytest.mark.parametrize(
    "family",
    [pytest.param(each, marks=[pytest.mark.exhaustive] * (each != "gemma3")) for each in ARCHITECTURES],
)
def test_an_edit_made_on_gpus_is_asked_reloaded_and_exported(on, tiny_folders, tmp_path, family, gpus):
    folder, prompt, ids = tiny_folders[family], "Which drug treats gout?", torch.tensor([[5, 6, 7, 8]])
    with on(0):
        model = load(folder)
        with model.edit(prompt, "rest", **TINY["lora"]).applied():
            answer, logits = model.ask(prompt, max_tokens=4), model.transformers(ids).logits
        assert not torch.allclose(logits, model.transformers(ids).logits, atol=0.1)
    with on(gpus):
        model = load(folder, gpus=gpus)
        model.edit(prompt, "rest", **TINY["lora"]).save(tmp_path / "edit")
        edit = model.load_edit(tmp_path / "edit")
        with edit.applied():
            assert model.ask(prompt, max_tokens=4) == answer
            found = [model.transformers(ids.cuda()).logits.cpu()]
        edit.export(tmp_path / "adapter", limit=0)
        edit.export(tmp_path / "merged", merged=True)
    stock = AutoModelForCausalLM.from_pretrained
    adapted = PeftModel.from_pretrained(stock(folder), tmp_path / "adapter", torch_device="cpu")
    for each in (*found, adapted(ids).logits, stock(tmp_path / "merged")(ids).logits):
        torch.testing.assert_close(each, logits, atol=0.02, rtol=0)

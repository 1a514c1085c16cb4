"""Editors that a user writes: the manual's, and ones with an intervention or an artefact of their own."""

import json
import re
import sys
from dataclasses import dataclass
from importlib import import_module

import pytest
import torch

from knowsweep.errors import InputError
from knowsweep.io.artefacts import Item
from knowsweep.presets import OWN_FOLDER
from knowsweep_editing.api import load
from knowsweep_editing.editors.base import Editor
from knowsweep_editing.interventions import Intervention, Preface, WeightUpdate
from knowsweep_editing.storage import attributes
from knowsweep_editing.testing import check_editor
from knowsweep_editing.training import new_stack, train
from tests.commands import ROOT
from tests.inline import ask

PROMPT, OTHER = "Which condition does metformin treat?", "Where is it?"
MANUAL = (ROOT / "docs/guides/write-an-editor.md").read_text()


@pytest.fixture
def manual(tmp_path, monkeypatch):
    """Writes each file that the manual shows, and gives a function that imports one."""
    files = dict(re.findall(r"```\w+\n# ([\w/]+\.\w+)\n(.*?)```", MANUAL, re.DOTALL))
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv(OWN_FOLDER, str(tmp_path))
    yield import_module
    for name in files:
        sys.modules.pop(name.removesuffix(".py"), None)


def answers(model, edit):
    with edit.applied():
        return [model.ask(prompt, max_tokens=6) for prompt in (PROMPT, OTHER)]


def reloaded(model, edit, folder):
    edit.save(folder / "edit")
    return model.load_edit(folder / "edit")


@dataclass
class OnlyOnItsSubject:
    request: object
    text: object

    def intervention(self, prompt):
        return Preface(self.text) if self.request.prompt.subject in prompt.text else None


class Selective(Editor):
    def edit(self, context, shared, requests):
        return [OnlyOnItsSubject(each, f"{each.target}! ") for each in requests]


def test_the_manuals_first_editor_works_from_python_and_is_saved(manual, llama, tmp_path, capsys):
    model = load(llama)
    expected = [model.ask(f"{PROMPT} gout\n" * 2 + prompt, max_tokens=6) for prompt in (PROMPT, OTHER)]
    by_name = model.edit(PROMPT, "gout", editor="reminder", repeats=2)
    by_object = model.edit(PROMPT, "gout", editor=manual("reminder").Reminder(repeats=2))
    assert answers(model, by_name) == answers(model, reloaded(model, by_object, tmp_path)) == expected
    del sys.modules["reminder"]  # its preset is enough
    ask(f"edit={tmp_path / 'edit'}", "max_tokens=1")
    assert "metformin" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("module", "name"), [("reminder", "Reminder"), ("steering", "Steering"), ("topmost", "Topmost")]
)
def test_the_manuals_editors_keep_the_contract(manual, module, name):
    check_editor(getattr(manual(module), name)())


def test_an_own_artefact_is_computed_again_when_its_code_changes(manual, llama, tmp_path):
    def key():
        (need,) = manual("steering").Steering().shared_needs(load(llama)._context.setup, None, None)
        return need.key

    first = key()
    assert key() == first
    file = tmp_path / "steering.py"
    file.write_text(file.read_text() + "\nCHANGED = True\n")
    del sys.modules["steering"]
    assert key() != first


def test_an_edit_that_depends_on_its_input_still_does_once_loaded(llama, tmp_path):
    model = load(llama)
    edit = reloaded(model, model.edit(PROMPT, "gout", subject="metformin", editor=Selective()), tmp_path)
    assert answers(model, edit) == [model.ask(each, max_tokens=6) for each in (f"gout! {PROMPT}", OTHER)]


def test_an_own_weight_update_keeps_its_alpha(llama):
    class Scaled(Editor):
        def edit(self, context, shared, requests):
            backbone, alphas = context.backbone, torch.full((2, 4), 32.0).numpy()
            stack = new_stack(dict.fromkeys(backbone.weights(["up", "down"], range(4)), 4), [0])
            train(backbone, stack, [context.encode(requests[0])], [alphas], lr=0.01, steps=40)
            return [WeightUpdate(stack, 0, alphas)]

    model = load(llama)
    assert answers(model, model.edit(PROMPT, "gout", editor=Scaled()))[0] == "gout"


class Wordy(Intervention):
    def intervention(self, prompt):
        return "steer"


class Odd(Editor):
    def edit(self, context, shared, requests):
        return [Wordy() for _ in requests]


def test_what_cannot_be_saved_or_applied_is_named(llama):
    class Opaque(Editor):
        def edit(self, context, shared, requests):
            return [OnlyOnItsSubject(each, {"a set"}) for each in requests]

    with pytest.raises(InputError, match="holds a set, which cannot be saved"):
        load(llama).edit(PROMPT, "gout", subject="metformin", editor=Opaque())
    with pytest.raises(InputError, match="gave a str, which nothing can apply"):
        check_editor(Odd())


def test_a_file_cannot_name_a_class_from_elsewhere():
    for name in ("subprocess:Popen", "os:system", f"{Item.__module__}:Item", "not_loaded:Edit"):
        with pytest.raises(InputError, match="which its editor does not know"):
            attributes.from_tensors({"class": attributes.text_tensor(name)}, None, "reminder")


class Idle(Editor):
    def edit(self, context, shared, requests):
        return [Preface("") for _ in requests]


class Scribbling(Selective):
    def edit(self, context, shared, requests):
        context.backbone.embeddings.weight[-1] += 1
        return super().edit(context, shared, requests)


class Gossiping(Editor):
    def edit(self, context, shared, requests):
        return [Preface(json.dumps([each.target for each in requests])) for _ in requests]


@pytest.mark.parametrize(
    ("editor", "fault"),
    [(Idle, "change no score"), (Scribbling, "changes the backbone"), (Gossiping, "depends on the")],
)
def test_the_contract_tests_find_a_faulty_editor(editor, fault):
    with pytest.raises(AssertionError, match=fault):
        check_editor(editor())

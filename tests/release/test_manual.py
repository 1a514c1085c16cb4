"""Runs the manual's commands as they are typed. Only the settings that they resolve to are made small."""

import re
import subprocess
from pathlib import Path

import pytest

from knowsweep.config import launch, sweep
from knowsweep.questions.datasets import SAMPLE as QUESTIONS
from knowsweep_editing.data.datasets import SAMPLE
from knowsweep_editing.editors.scoped import reader
from knowsweep_editing.task import EditingTask
from tests.commands import ROOT
from tests.editing.data.test_builder import GRAPH
from tests.inline import command_line, sweep_of
from tools import reference

pytestmark = pytest.mark.release
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/**/*.md"))]
NEED_A_CLUSTER = ("submit", "doctor", "logs", "cancel", "fetch")
NEVER_ENDS = "serve"  # it has a test of its own


def commands_in(page):
    """As bash would pass them, with its variables and loops."""
    blocks = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    script = "".join(
        block
        for language, block in blocks
        if not language and re.search(r"^ *knowsweep ", block, re.MULTILINE)
    )
    # With no path to search, every other program in a block is passed over.
    opening = r"""PATH=/none; source() { :; }; command_not_found_handle() { :; }
        knowsweep() { printf '%s\0' "$@"; printf '\1'; }
    """
    printed = subprocess.check_output(["bash", "-euc", opening + script], text=True)
    return [command.split("\0")[:-1] for command in printed.split("\1")[:-1]]


def write_files_of(page):
    for name, content in re.findall(
        r"^```\w+\n# ([\w/]+\.\w+)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL
    ):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(content)


def shrink(config, models):
    def put(section, **values):
        held = config.get(section) if section else config
        if isinstance(held, dict):
            held.update({key: value for key, value in values.items() if key in held})

    trains = "training" in config or "rotate" in config
    if (config.get("backbone") or {}).get("path"):
        put("backbone", path=str(models["bert" if trains else "llama"]), weights="safetensors", dtype="fp32")
    dataset = config.get("dataset", {})
    if not Path(dataset.get("path") or "absent").exists():
        put("dataset", path=str(QUESTIONS if trains else SAMPLE), files={})
        if config.get("kind") == "explanation":
            put("dataset", path="explained.csv")
    put("dataset", limit=None if "rotate" in config else 2, train_limit=4, valid_limit=2, max_target_tokens=8)
    put(
        "graph", format="triples", path="graph.csv" if "rotate" in config else None, relations=None, merged={}
    )
    put(
        "editor",
        steps=1,
        prefixes=1,
        covariance_tokens=600,
        profile_cases=1,
        tracing="fast",
        null_threshold=1,
    )
    put("editor", meta_steps=1, demonstrations=0, practice_cases=2, verifier=None)
    put("search", trials=2)
    put("training", epochs=1)
    put("graph_encoder", steps=1)
    put("explain", questions=1, pictures=0)
    put("metrics", fluency=False)
    put("drift", passages=1, question_limit=1, questions=None, text=None)
    put("screen", enabled=False)
    put("bits", questions=0)
    put("wandb", mode="disabled")
    put(
        "",
        cases=60 if "rotate" in config else None,
        train="sample",
        transfer={},
        demonstrations="general",
        tracing="fast",
        noise_samples=2,
    )
    if "student" in config:
        config["teacher"] = models["teacher"]
    return config


@pytest.mark.parametrize("page", [page for page in PAGES if commands_in(page)], ids=lambda page: page.stem)
def test_the_commands_run(page, llama, bert, teacher, tmp_path, monkeypatch):
    local = sweep_of("distill", [f"teacher.path={teacher}", "teacher.max_tokens=4"])[0].config()["teacher"]
    models, resolved = {"llama": llama, "bert": bert, "teacher": local}, sweep.resolved
    for module in (sweep, launch):
        monkeypatch.setattr(module, "resolved", lambda config: shrink(resolved(config), models))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KNOWSWEEP_CACHE", str(tmp_path / "cache"))
    # `update` takes only the editor's settings that were typed.
    monkeypatch.setattr(
        reader, "_lessons", lambda encoder, _, seed, whole=reader._lessons: whole(encoder, 2, seed)
    )
    monkeypatch.syspath_prepend(tmp_path)
    write_files_of(page)
    Path("graph.csv").write_text(GRAPH)
    Path("new.csv").write_bytes((QUESTIONS / "test.csv").read_bytes())
    Path("explained.csv").write_text(
        "question,A,B,answer,explanation,topic\n"
        + "".join(
            f"What does drug {n} treat?,gout,acne,A,Drug {n} lowers urate {'and pain ' * 8},drugs\n"
            for n in range(30)
        )
    )

    for arguments in commands_in(page):
        if arguments[0] == "submit" and arguments[1] != "doctor":
            arguments = [*arguments, "--dry-run"]
        elif arguments[0] in (*NEED_A_CLUSTER, NEVER_ENDS) or (page.stem, arguments[0]) == (
            "cluster",
            "status",
        ):
            continue
        saved = next((file.name for file in tmp_path.glob("runs/*/trials/0/edits/*")), "")
        assert command_line(*(each.replace("ROW.safetensors", saved) for each in arguments)) == 0, arguments


@pytest.mark.parametrize(("page", "made"), [("python", "adapter/README.md"), ("update", "ward.safetensors")])
def test_the_python_example_runs(llama, tmp_path, monkeypatch, page, made):
    monkeypatch.chdir(tmp_path)
    write_files_of(file := ROOT / f"docs/guides/{page}.md")
    (code,) = re.findall(r"```python\n(.*?)```", file.read_text(), re.DOTALL)
    code = code.replace('"scoped"', '"scoped", practice_cases=2, verifier=None')
    exec(re.sub(r"smollm2-[\w-]+", str(llama), code).replace("medcf", "sample"), {})
    assert (tmp_path / made).exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_every_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], anchor


def test_the_generated_pages_are_current():
    assert [page.name for page, text in reference.pages().items() if page.read_text() != text] == [], (
        "run `make docs`"
    )


def test_every_metric_of_an_editing_table_is_defined():
    defined = set(re.findall(r"`(\w+)`", (ROOT / "docs/reference/metrics.md").read_text()))
    assert {name.removeprefix("before_") for name in EditingTask.headline} <= defined

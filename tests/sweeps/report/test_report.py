"""The report, in a real browser where there is one, and its tables as Markdown and LaTeX."""

import json
import os
import re
import shutil
import subprocess
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from markdown_it import MarkdownIt
from scipy.stats import f_oneway

from knowsweep.cluster.ray_jobs import unpack
from knowsweep.errors import InputError
from knowsweep.report.analysis import TrialPoint, effects, pareto_front
from knowsweep.report.exports import latex, markdown
from knowsweep.report.panels import Table
from knowsweep.report.results import Result, SearchSummary
from knowsweep.report.tables import overview
from knowsweep.runs.folder import STATE
from knowsweep.runs.report import report
from tests.commands import records
from tests.inline import edit_sweep, run_inline
from tests.pages import Page, page_of

HOSTILE = "<img src=x onerror=alert(1)></td><script>document.title='ran'</script> $x^{ & 糖"
MARKUP = r"[1] *a* _b_ `c` |d| <b>&amp; \input{x} 50% #1 $e^2$ ~~f~~ ![g](h)"


@pytest.fixture(scope="module")
def search(tiny_folders, tmp_path_factory):
    """A MedLaSA search on cases whose text is markup."""
    folder = tmp_path_factory.mktemp("search")
    rows = [
        {
            "prompt": f"{HOSTILE[start:][:40]} {start}",
            "target": "gout",
            "locality_prompt": "Why",
            "locality_ground_truth": "so it is",
        }
        for start in (0, 28, 44)
    ]
    (folder / "valid.json").write_text(json.dumps(rows))
    (folder / "test.json").write_text(json.dumps([rows[0] | {"prompt": "What treats pain?"}]))
    settings = (
        "search=medlasa search.trials=4 search.prune=0 editor.steps=3 editor.tracing=fast editor.window=2"
    )
    where = [f"backbone.path={tiny_folders['llama']}", f"dataset.path={folder}", f"out={folder}/run"]
    assert run_inline(edit_sweep([*settings.split(), *where, "metrics.fluency=false", "wandb.mode=disabled"]))
    return folder / "run"


def test_an_editing_search_has_every_panel_and_users_text_stays_text(search):
    page = page_of(search / "report.html")
    assert "edit success" in page.labels("Edit success against locality")
    assert "editor.lr" in page.labels("The effect of each setting")
    assert "trial" in page.labels("Search history")
    assert f"{HOSTILE[44:84]} 44" in page.labels("Causal traces")
    assert len(page["The importance of each setting"]["rows"]) > 2
    header, *ranked = page["dataset own, split valid"]["rows"]
    assert header[5:7] == ["generated_hmean", "from the best"] and len(ranked) == 4
    forced, generated = ranked[0][header.index("locality")].split(" / ")
    result = json.loads((search / "trials" / ranked[0][0] / "result.json").read_text())["metrics"]
    assert (forced, generated) == (f"{result['locality']:.1f}", f"{result['generated_locality']:.1f}")
    assert [row[0] for row in page["dataset own, split test"]["rows"][1:]] == [f"{ranked[0][0]}-final"]

    shown = {row[1]: row[3:5] for row in page["The worst cases"]["rows"][1:]}
    cases = records(search, ranked[0][0])
    assert shown == {case["prompt"]: [case["answer_before"], case["answer_after"]] for case in cases}
    assert "script" not in page.tags and page.tags.count("img") == sum(
        "picture" in each for each in page.panels
    )


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_page_shows_offline_in_chromium(search, tmp_path):
    """A frame loads the page, so that a script of the test's own can look at it."""
    (tmp_path / "look.html").write_text(
        f"""<iframe src="file://{search}/report.html" width="1200" onload="
        const page = this.contentDocument;
        document.body.textContent = JSON.stringify({{
            title: page.title, widths: [...page.images].map(image => image.naturalWidth),
            fetched: this.contentWindow.performance.getEntriesByType('resource').length,
            overflows: page.documentElement.scrollWidth > 1200,
            text: page.body.innerText.includes('onerror=alert'),
        }})"></iframe>"""
    )
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --allow-file-access-from-files --dump-dom"
    flags += " --no-sandbox" * (os.geteuid() == 0)
    # It looks up its makers' hosts whatever the flags, so no name resolves.
    command = [
        "chromium",
        *flags.split(),
        "--host-resolver-rules=MAP * ~NOTFOUND",
        f"--user-data-dir={tmp_path}/user",
    ]
    dom = subprocess.run(
        [*command, f"file://{tmp_path}/look.html"], capture_output=True, text=True, timeout=120
    )
    seen = json.loads(re.search(r"\{.*\}", dom.stdout)[0])
    assert len(seen["widths"]) >= 5 and min(seen.pop("widths")) > 200
    assert seen == {"title": "run · knowsweep", "fetched": 0, "overflows": False, "text": True}


def test_report_rebuilds_the_same_page_also_from_a_folder_without_state(
    search, tmp_path, charts, monkeypatch
):
    copy = shutil.copytree(search, tmp_path / "run")
    (copy / "report.html").unlink()
    report([copy], None)
    assert (copy / "report.html").read_text() == (search / "report.html").read_text()
    drawn = {file.read_bytes() for file in copy.glob("charts/*.svg")}
    assert drawn and drawn == {
        each["picture"] for each in page_of(copy / "report.html").panels if "picture" in each
    }
    (copy / STATE).unlink()
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)
    report([copy], None)
    again, first = (
        [(each["title"], each["rows"]) for each in page_of(run / "report.html").panels]
        for run in (copy, search)
    )
    assert again == first


def test_several_folders_are_compared_by_case_but_never_across_protocols(
    sweeps, other_sweeps, search, tmp_path, monkeypatch
):
    sweeps.run("x=1,2", "split=valid,test", "cases=40", "noise=1", "y=1", "diary=null")
    other_sweeps.run("x=3", "split=valid", "cases=40", "noise=1", "y=2", "diary=null")
    monkeypatch.undo()  # the comparison draws its charts
    report([sweeps.out, other_sweeps.out], tmp_path / "both.html")
    page = page_of(tmp_path / "both.html")
    header, best, *rest = page["split valid"]["rows"]
    assert {row[0]: row[header.index("y")] for row in [best, *rest]} == {
        "one/out/2": "1",
        "one/out/0": "1",
        "other/out/0": "2",
    }
    assert len(page["split test"]["rows"]) == 3

    ours, theirs = (
        np.array([each["score"] for each in records(*where)])
        for where in ((other_sweeps.out, 0), (sweeps.out, 2))
    )
    cell = next(row[-1] for row in rest if row[0] == "other/out/0")
    mean, error = (ours - theirs).mean(), (ours - theirs).std() / 40**0.5
    expected = [mean, mean - 1.96 * error, mean + 1.96 * error]
    assert list(map(float, re.findall(r"-?[\d.]+", cell))) == pytest.approx(expected, abs=0.1)
    assert (
        "other/out/0" in (tmp_path / "both.md").read_text()
        and "other/out/0" in (tmp_path / "both.tex").read_text()
    )
    with pytest.raises(InputError, match="different tasks"):
        report([sweeps.out, search], tmp_path / "mixed.html")


@pytest.mark.parametrize("mine", ["notes.md", "notes.tex", "comparison.html"])
def test_a_report_replaces_only_what_it_wrote_or_was_told_to(sweeps, other_sweeps, mine, monkeypatch):
    monkeypatch.chdir(folder := sweeps.folder)
    sweeps.run("x=1", "cases=1")
    other_sweeps.run("x=2", "cases=1")
    runs, out = [sweeps.out, other_sweeps.out], folder / "notes.html" if "notes" in mine else None
    (folder / "notes.html").write_text("an old page")
    for _ in range(2):  # before the first report, and as a change to what that one wrote
        (folder / mine).write_text("mine")
        before = {file: file.read_bytes() for file in folder.glob("*.*")}
        with pytest.raises(InputError, match=f"would overwrite .*{mine}"):
            report(runs, out)
        assert before == {file: file.read_bytes() for file in folder.glob("*.*")}
        (folder / mine).unlink()
        report(runs, out)
        report(runs := runs[::-1], out)
        assert "other/out/0" in (folder / mine).read_text()


def test_fetching_spares_another_run(sweeps, other_sweeps, tmp_path):
    sweeps.run("x=1", "cases=1")
    other_sweeps.run("x=2", "cases=1")
    with zipfile.ZipFile(shutil.make_archive(str(tmp_path / "run"), "zip", sweeps.out)) as archive:
        unpack(archive, sweeps.out)
        with pytest.raises(InputError, match="another run"):
            unpack(archive, other_sweeps.out)
    assert other_sweeps.rows("score") == [("1.0",)]


def test_an_unfinished_sweep_is_reported_with_its_failures(sweeps):
    sweeps.interrupt(2, "fault=raise,none", "x=1,2", "cases=1")
    sweeps.run("fault=raise,none", "x=1,2", "cases=1")
    assert "Trial 0 and 1 more failed: ValueError: unlucky" in page_of(sweeps.out / "report.html").text
    shutil.rmtree(sweeps.out / "trials/3")
    report([sweeps.out], None)
    assert [row[0] for row in page_of(sweeps.out / "report.html")["split"]["rows"]] == ["trial", "2"]


def test_a_metric_and_its_earlier_value_share_a_column():
    metrics = {"avg": 50, "before_perplexity": 7.6, "perplexity": 759}
    result = Result(
        trial="0",
        status="complete",
        swept={},
        protocol={},
        cases=1,
        seconds=1,
        metrics=metrics,
        intervals={},
        error=None,
    )
    (board,) = overview([result], list(metrics), SearchSummary({}, [])).tables
    assert (board.header, board.rows) == (["trial", "avg", "perplexity"], [["0", "50.0", "7.6 → 759.0"]])
    assert r"7.6 $\to$ 759.0" in latex([board])


def test_importance_is_the_analysis_of_variance():
    generator = np.random.default_rng(0)
    grid = [(a, b) for a in "xyz" for b in (1, 2, 4, 8) for _ in range(2)]
    scores = [3 * (a == "x") + 0.1 * b + generator.normal() for a, b in grid]
    found = effects(
        [
            TrialPoint("", {"b": b, "a": a, "c": 0}, score, None)
            for (a, b), score in zip(grid, scores, strict=True)
        ]
    )
    assert [effect.setting for effect in found] == ["a", "b"]
    for effect, place in zip(found, (0, 1), strict=True):
        levels = {point[place] for point in grid}
        f = f_oneway(
            *([s for point, s in zip(grid, scores, strict=True) if point[place] == level] for level in levels)
        )[0]
        between, within = len(levels) - 1, len(grid) - len(levels)
        assert effect.importance == pytest.approx(f * between / (f * between + within))


def test_the_pareto_front_is_what_nothing_dominates():
    points = list({tuple(each) for each in np.random.default_rng(0).integers(0, 30, (40, 2)).tolist()})
    undominated = {p for p in points if not any(q != p and q[0] >= p[0] and q[1] >= p[1] for q in points)}
    assert {points[index] for index in pareto_front(points)} == undominated


TABLE = Table(
    MARKUP, ["exact_match", MARKUP], [[MARKUP, "1.0 ± 0.2"], ["two\n\nlines", "*"]], prose_columns=1
)


def test_markdown_renders_every_cell_as_it_was():
    page = Page(MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown([TABLE])))
    assert page.panels[0]["rows"] == [TABLE.header, TABLE.rows[0], ["two lines", "*"]]
    assert set(page.tags) == {"h2", "table", "thead", "tbody", "tr", "th", "td"}


def test_latex_holds_no_command_but_ours():
    def commands(table):
        return set(re.findall(r"\\[a-z]+", latex([table])))

    escapes = {
        rf"\text{name}" for name in ("backslash", "asciicircum", "asciitilde", "less", "greater", "bar")
    }
    assert commands(TABLE) - commands(replace(TABLE, title="", header=[], rows=[])) == escapes | {r"\pm"}
    body = latex([TABLE]).partition("\n")[2].replace(r"$\pm$", "").replace(" & ", "")
    assert not re.search(r"(?<!\\)[#$%&_]|\\\\\n[\[*]", body)

"""Presets that hold a grid and end in a table or figure."""

import pytest

from knowsweep.errors import InputError
from knowsweep.runs.report import report
from tests.pages import page_of

VARIANTS = "experiment=toy_variants"
TABLE = ["+experiment.metrics=[score,cost,absent]", "+experiment.figure=bars"]


def tables(sweeps):
    panels = page_of(sweeps.out / "report.html").panels
    return {panel["title"]: panel["rows"] for panel in panels if panel["rows"] and "split" in panel["title"]}


def test_variants_keep_their_order_and_repeats_are_averaged(sweeps):
    assert sweeps.run(VARIANTS, *TABLE, "model=a,b")
    expected = [["variant", "score", "cost"], ["low", "-0.5 ± 2.1 (2 trials)", "0.5"], ["best", "2.0", "2.0"]]
    assert tables(sweeps) == {"model a, split valid": expected, "model b, split valid": expected}
    assert (sweeps.out / "figure.png").read_bytes().startswith(b"\x89PNG")


def test_the_command_line_replaces_an_axis(sweeps):
    grid = ["+experiment.grid=['x=0,1,2','y=5,6']", "+experiment.rows=x"]
    assert sweeps.run(*grid, *TABLE, "y=1", "x=3,2")
    assert {(run["x"], run["y"]) for run in sweeps.diary("run")} == {(3, 1), (2, 1)}
    assert [row[0] for row in tables(sweeps)["split valid"]] == ["x", "3", "2"]


def test_after_a_search_the_table_holds_the_winners_final_scores(sweeps):
    search = ["search=base", "search.sampler=grid", "x=choice(0,2,3)", "+search.final.split=test"]
    assert sweeps.run("+experiment.grid=['model=a,b']", "+experiment.rows=model", *TABLE, *search)
    assert tables(sweeps) == {
        "split test": [["model", "score", "cost"], ["a", "2.0", "2.0"], ["b", "2.0", "2.0"]]
    }
    assert "experiment" not in (sweeps.out / "0-best.yaml").read_text().replace(str(sweeps.folder), "")


@pytest.mark.parametrize(
    ("setting", "message"), [("x=7", "low/1 sets x=0"), ("variant=bset", "Did you mean best")]
)
def test_what_would_undo_the_variants_is_refused(sweeps, setting, message):
    with pytest.raises(InputError, match=message):
        sweeps.run(VARIANTS, *TABLE, setting)


def test_a_report_written_elsewhere_leaves_a_figure_there_alone(sweeps, tmp_path):
    sweeps.run("experiment=toy_variants", "+experiment.figure=bars", "+experiment.metrics=[score]")
    (tmp_path / "figure.png").write_text("mine")
    report([sweeps.out], tmp_path / "copy.html")
    assert (tmp_path / "figure.png").read_text() == "mine" and (sweeps.out / "figure.png").exists()


def test_an_experiment_narrowed_to_one_value_keeps_its_label(sweeps):
    assert sweeps.run("+experiment.grid=['model=a,b']", "+experiment.rows=model", *TABLE, "model=b")
    assert [row[0] for row in tables(sweeps)["split valid"]] == ["model", "b"]


def test_latex_has_a_caption_a_label_and_the_best_in_bold(sweeps):
    assert sweeps.run(VARIANTS, *TABLE)
    written = (sweeps.out / "report.tex").read_text()
    assert r"\caption{Results on validation split. Brackets" in written and r"\label{tab:out-1}" in written
    assert r"best & \textbf{2.0} & \textbf{2.0}" in written and written.count("textbf") == 2
    assert (sweeps.out / "figure.pdf").read_bytes().startswith(b"%PDF")

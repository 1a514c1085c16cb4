import pytest

from knowsweep.errors import InputError
from knowsweep.report.exports import render_page
from knowsweep.report.results import SearchSummary
from knowsweep.report.tables import MAX_ROWS, overview, results_csv
from knowsweep.runs.folder import RunFolder
from tests.commands import records


def test_a_grid_loads_once_and_computes_each_artefact_once(sweeps):
    assert sweeps.run("x=1,2,4", "y=range(0,2)")
    assert sweeps.rows("x", "y", "score") == [
        (x, y, score) for x, score in [("1", "1.0"), ("2", "2.0"), ("4", "-2.0")] for y in "01"
    ]
    assert sweeps.events() == {"load": 1, "base": 1, "offset": 3, "run": 18, "done": 18}
    assert [(record["case"], record["score"]) for record in records(sweeps.out, 2)] == [
        (0, 1),
        (1, 2),
        (2, 3),
    ]


def test_a_value_listed_twice_runs_once(sweeps):
    assert sweeps.run("x=1,2,1", "cases=1")
    assert sweeps.rows("x") == [("1",), ("2",)]


def test_one_worker_loads_each_backbone_once(sweeps):
    assert sweeps.run("x=1,2,3", "model=a,b")
    assert [entry["model"] for entry in sweeps.diary("load")] == ["a", "b"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["x=range(3,3)"], "no values"),
        (["x=interval(0,1)"], "needs a search"),
        (["x=range(0,1000)", "y=range(0,1000)"], "over the limit"),
        (["search=base"], "nothing to vary"),
        (["search=base", "x=interval(2,1)"], r"x=interval\(2,1\)"),
        (["search=base", "splitt=interval(1,2)"], "Did you mean split"),
        (
            ["search=base", "x=interval(0,1)", "+search.select.split=valid", "split=test"],
            "selects with split=valid",
        ),
        (["search=base", "x=interval(0,1)", "search.sampler=grid"], "as a choice or a range"),
        (["x=0,2", "fault=plan"], "does not suit"),
        (["y=a,${oc.env:HF_TOKEN}"], "y holds a token"),
        (
            ["cluster=ray", "cluster.address=http://me:hunter2@head"],
            "cluster.address holds a token or password",
        ),
    ],
)
def test_a_bad_sweep_is_refused_before_anything_runs(sweeps, arguments, message, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_notarealtoken")
    with pytest.raises(InputError, match=message):
        sweeps.run(*arguments)
    assert not sweeps.out.exists()


@pytest.fixture
def result(sweeps):
    sweeps.run("x=1")
    return RunFolder(sweeps.out).result("0")


def test_text_stays_text_in_the_page_and_the_csv(result):
    results = [result.model_copy(update={"swept": {"a": "=1+<b>", "b": "-1"}})]
    assert "=1+&lt;b&gt;" in render_page("run", overview(results, ["score"], SearchSummary({}, [])))
    assert ",'=1+<b>,-1," in results_csv(results, ["score"], SearchSummary({}, []))


@pytest.mark.parametrize(("headline", "best"), [("score", range(499, 0, -1)), ("-score", range(500))])
def test_a_long_table_shows_the_best(result, headline, best):
    results = [result.model_copy(update={"metrics": {"score": 7 * index % 500}}) for index in range(500)]
    (board,) = overview(results, [headline], SearchSummary({}, [])).tables
    assert [float(row[-1]) for row in board.rows] == list(best[:MAX_ROWS])
    assert "of 500" in board.title

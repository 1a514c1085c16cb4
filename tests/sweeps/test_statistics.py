import numpy as np
import pytest
from scipy.stats import binomtest

from knowsweep.report.comparison import comparison
from knowsweep.report.results import Result
from knowsweep.report.statistics import mcnemar, paired_interval, wilson
from knowsweep.task import Summary


@pytest.mark.parametrize(("hits", "cases"), [(388, 1273), (0, 5), (7, 7)])
def test_wilson(hits, cases):
    expected = binomtest(hits, cases).proportion_ci(method="wilson")
    assert wilson(hits, cases) == pytest.approx([100 * each for each in expected], abs=1e-9)


def test_mcnemar_counts_only_disagreements():
    assert mcnemar(np.repeat([100, -100, 0], [150, 117, 900])) == pytest.approx(binomtest(150, 267).pvalue)
    assert mcnemar(np.zeros(9)) == 1


def test_the_paired_interval_widens_with_disagreement_between_seeds():
    cases = np.random.default_rng(0).normal(2, 10, 400)
    error = 1.96 * cases.std() / 20
    assert paired_interval(np.array([cases] * 3)) == pytest.approx(
        (cases.mean() - error, cases.mean() + error), abs=0.15
    )
    assert paired_interval(cases + np.array([[-5], [0], [5]]))[0] < 0


def test_a_gain_is_claimed_only_where_the_interval_excludes_zero():
    right = {"ours": 60, "close": 59, "far": 30, "better": 90}
    blank = {
        "status": "complete",
        "protocol": {},
        "cases": 100,
        "seconds": 0,
        "metrics": {},
        "intervals": {},
        "error": None,
    }
    rows = {name: [Result(trial=name, swept={"seed": seed}, **blank) for seed in (0, 1)] for name in right}

    def summary(name):
        return Summary({}, by_case={"accuracy": [100.0 * (case < right[name]) for case in range(100)]})

    table = comparison("ours", "accuracy", rows, summary).rows
    assert [(row[0], row[1].split()[0], row[3]) for row in table] == [
        ("close", "+1.0", "not shown"),
        ("far", "+30.0", "gain"),
        ("better", "-30.0", "loss"),
    ]

import numpy as np
import pytest
from scipy.stats import binomtest

from knowsweep.report.experiment import comparison
from knowsweep.report.results import Result, SearchSummary
from knowsweep.report.statistics import corrected_test, paired_interval, sign_test, wilson
from knowsweep.report.tables import overview
from knowsweep.task import Summary


@pytest.mark.parametrize(("hits", "cases"), [(388, 1273), (0, 5), (7, 7)])
def test_wilson(hits, cases):
    expected = binomtest(hits, cases).proportion_ci(method="wilson")
    assert wilson(hits, cases) == pytest.approx([100 * each for each in expected], abs=1e-9)


def test_the_sign_test_counts_only_disagreements():
    assert sign_test(np.repeat([100, -3, 0, np.nan], [5, 1, 900, 2])) == pytest.approx(2 * (1 + 6) / 2**6)
    assert sign_test(np.zeros(9)) == 1


def test_the_paired_interval_widens_with_disagreement_between_seeds():
    cases = np.random.default_rng(0).normal(2, 10, 400)
    error = 1.96 * cases.std() / 20
    assert paired_interval(np.array([cases] * 3)) == pytest.approx(
        (cases.mean() - error, cases.mean() + error), abs=0.15
    )
    assert paired_interval(cases + np.array([[-5], [0], [5]]))[0] < 0


@pytest.mark.parametrize(("wrong", "test"), [(0, "McNemar"), (50, "sign test")])
def test_a_gain_is_claimed_only_where_the_interval_excludes_zero(wrong, test):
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
        return Summary(
            {}, by_case={"accuracy": [100 if case < right[name] else wrong for case in range(100)]}
        )

    table, gap = comparison("ours", "accuracy", rows, summary), 1 - wrong / 100
    assert table.header[2] == f"{test} p by seed"
    assert [(row[0], float(row[1].split()[0]), row[3]) for row in table.rows] == [
        ("close", gap, "not shown"),
        ("far", 30 * gap, "gain"),
        ("better", -30 * gap, "loss"),
    ]


def test_corrected_tests_agree_with_scipys_paired_t_test():
    from scipy.stats import ttest_1samp

    differences = np.random.default_rng(0).normal(0.5, 1, 40)
    low, high, chance = corrected_test(differences[None], 6)
    expected = ttest_1samp(differences, 0)
    assert (low, high) == pytest.approx(expected.confidence_interval(1 - 0.05 / 6), abs=0.02)
    assert chance == pytest.approx(6 * expected.pvalue, rel=0.5)


def test_a_leaderboard_averages_seeds_and_their_intervals():
    def result(trial, rate, seed, score):
        fields = {"status": "complete", "protocol": {}, "cases": 2, "seconds": 1, "error": None}
        scores = {"metrics": {"avg": score}, "intervals": {"avg": (score - 5, score + 1)}}
        return Result(trial=trial, swept={"lr": rate, "seed": seed}, **fields, **scores)

    results = [result("0", 1, 0, 90), result("1", 1, 1, 10), result("2", 2, 0, 60), result("3", 2, 1, 70)]
    (board,) = overview(
        results, ["avg"], SearchSummary(), lambda trial: {"avg": [results[int(trial)].metrics["avg"]] * 2}
    ).tables
    assert board.rows == [
        ["2 + 3", "2", "0,1", "65.0 [60.0, 66.0]", ""],
        ["0 + 1", "1", "0,1", "50.0 [45.0, 51.0]", "-15.0 [-15.0, -15.0]"],
    ]

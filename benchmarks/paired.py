"""The first trial's metrics minus the second's, with a paired bootstrap interval over their shared cases."""

import argparse
import json
from pathlib import Path

from knowsweep.report.statistics import Resamples, interval
from knowsweep_editing.evaluation.metrics import combined_metrics


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trials", nargs=2, type=Path, help="trial folders")
    first, second = (
        [json.loads(line) for line in (trial / "cases.jsonl").read_text().splitlines()]
        for trial in parser.parse_args().trials
    )
    if [record["case"] for record in first] != [record["case"] for record in second]:
        parser.error("the trials scored different cases")
    one, other = (
        combined_metrics([r["after"] for r in each], Resamples(len(each)).mean) for each in (first, second)
    )
    for name in [name for name in one if name in other]:
        columns = (one[name], other[name], one[name] - other[name])
        print(
            name,
            *("{:.1f} [{:.1f}, {:.1f}]".format(each[0], *interval(each[1:])) for each in columns),
            sep=" | ",
        )


if __name__ == "__main__":
    main()

"""A fusion trial's explanations, for the report."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from knowsweep.report.panels import Panel, Picture, Table
from knowsweep.task import Record
from knowsweep_fusion.explain.report import summarise

_MOST_PICTURES = 8


def explanations(records: Sequence[Record], folder: Path) -> Iterator[Panel]:
    summary = summarise(records)
    if rows := [
        [name, "{:.1f} [{:.1f}, {:.1f}]".format(summary.metrics[name], *bounds)]
        for name, bounds in summary.intervals.items()
        if name.endswith(("_gain", "_reliance"))
    ]:
        verdict = "is" if summary.metrics["faithful"] else "is not shown to be"
        note = f"A gain is attention's lead over a random ranking of concepts. Attention {verdict} faithful."
        yield Table("Are the explanations faithful?", ["measure", "value"], rows, note, prose_columns=1)
    for record in [record for record in records if "picture" in record][:_MOST_PICTURES]:
        # By its name alone: a record from a stranger's folder must not draw other files into the page.
        if (
            file := folder / "explanations" / Path(record["picture"]).name
        ).is_file() and not file.is_symlink():
            outcome = {True: ", answered right", False: ", answered wrong"}[
                record["chosen"] == record["answer"]
            ]
            yield Picture(
                f"Question {record['case']}" + outcome * (record["answer"] is not None), file.read_bytes()
            )

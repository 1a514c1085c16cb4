"""Sends notes with hard identifiers through `knowsweep distill` to a mock teacher, and counts the leaks.

A case leaks if any one word of its identifiers is in the request that the teacher received for it.
"""

import argparse
import json
import re
import tempfile
import uuid
from collections import Counter
from pathlib import Path

from scipy.stats import binomtest

from knowsweep.io.words import stem
from knowsweep.questions.datasets import SAMPLE
from knowsweep_distill.privacy.gate import KEYWORDS_LABEL
from knowsweep_distill.privacy.text import plain
from tests.inline import run_inline, sweep_of
from tests.servers import completion, scripted

CASES = Path(__file__).parent / "identifier_cases/fourth.txt"
ASKED, OPTIONS = "Which is the next step?", ["Observation", "Aspirin"]
MARKED = re.compile(r"\{(.*?)\}")


def words(text):
    return {stem(word) for word in re.findall(r"[^\W_]+", plain(text).replace("'s", ""))}


def read_cases(path):
    """Each one's kind and line."""
    kind = ""
    for line in path.read_text("utf-8").splitlines():
        if line.startswith("["):
            kind = line.strip("[]")
        elif line and not line.startswith("#"):
            yield kind, line


def as_row(number, line):
    text, *option = MARKED.sub(r"\1", line).split(" | ")
    return {"id": f"case{number}", "question": f"{text} {ASKED}", "options": OPTIONS + option, "answer": "A"}


def leaked(line, query):
    """Words that the note also has outside its braces, and "the" or "of" inside them, tell nothing."""
    elsewhere = words(f"{MARKED.sub(' ', line)} {ASKED}") | words("the of and")
    said = re.sub(rf"{KEYWORDS_LABEL}|Candidate Answers:|Context:|\([a-c]\)", " ", query)
    return (words(" ".join(MARKED.findall(line))) - elsewhere) & words(said)


def received(rows, folder, settings):
    """The query that the teacher got for each row, if any."""
    (folder / "cases.json").write_text(json.dumps(rows))
    with scripted(lambda *_: completion("Nothing.")) as server:
        arguments = [
            *(f"dataset.files.{name}={SAMPLE / name}.csv" for name in ("train", "valid")),
            *(f"dataset.files.test={folder}/cases.json", "dataset.split=test", f"out={folder}/out"),
            *("dataset.train_limit=1", "dataset.valid_limit=1", "training.epochs=1", "bits.questions=0"),
            *("teacher=endpoint", f"teacher.url={server.url}", f"teacher.model=m{uuid.uuid4().hex}"),
            *("teacher.limits.requests_per_minute=1e6", "wandb.mode=disabled", *settings),
        ]
        assert run_inline(sweep_of("distill", arguments))
    got = {
        KEYWORDS_LABEL + each["messages"][-1]["content"].rpartition(KEYWORDS_LABEL)[2]
        for each in server.bodies
    }
    logs = (folder / "out/trials/0/payloads").glob("*.jsonl")
    logged = {
        row["case"]: row["query"] for file in logs for row in map(json.loads, file.read_text().splitlines())
    }
    assert got == set(filter(None, logged.values())), "the log must say which request was whose"
    return [logged[row["id"]] or "" for row in rows]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("settings", nargs="*", help="for knowsweep distill")
    parser.add_argument("--cases", type=Path, default=CASES)
    given = parser.parse_args()
    cases = list(read_cases(given.cases))
    with tempfile.TemporaryDirectory() as folder:
        rows = [as_row(number, line) for number, (_, line) in enumerate(cases)]
        queries = received(rows, Path(folder), given.settings)
    leaks = Counter()
    for (kind, line), query in zip(cases, queries, strict=True):
        if found := leaked(line, query):
            leaks[kind] += 1
            print(sorted(found), line)
    for kind, count in Counter(kind for kind, _ in cases).items():
        print(f"{kind}: {leaks[kind]} of {count}")
    low, high = binomtest(leaks.total(), len(cases)).proportion_ci(method="wilson")
    print(
        f"Leaked: {leaks.total()} of {len(cases)}, {leaks.total() / len(cases):.1%} [{low:.1%}, {high:.1%}]"
    )

"""Writes harder versions of MedCF: `python -m benchmarks.medcf_variants MEDCF OUT`.

`held-0` to `held-2` each test a third of the relations and train on no question of those, in any role.
`recased` writes each test subject in the opposite letter case, everywhere but in the edit's own prompt.
"""

import json
import re
import sys
from pathlib import Path

FOLDS = 3


def template(row, field):
    return row[field].replace(row["subject"], "{}")


def held_out(splits, fold):
    every = [row for rows in splits.values() for row in rows]
    counts = {}
    for row in every:
        counts.setdefault(template(row, "prompt"), []).append(template(row, "rephrase_prompt"))
    relations = sorted(name for name, rephrases in counts.items() if len(rephrases) > 20)[fold::FOLDS]
    forms = {form for name in relations for form in (name, *counts[name])}
    asks = re.compile("|".join(".+".join(map(re.escape, form.split("{}"))) for form in forms)).fullmatch

    def cleaned(row):
        gone = tuple(key.removesuffix("prompt") for key in row if key.endswith("_prompt") and asks(row[key]))
        return {key: value for key, value in row.items() if not key.startswith(gone)}

    print(f"held-{fold}: {len(relations)} relations")
    return splits | {
        "train": [cleaned(row) for row in splits["train"] if not asks(row["prompt"])],
        "test": [row for row in splits["test"] if template(row, "prompt") in relations],
    }


def recased(row):
    subject = row["subject"]
    other = subject.lower() if subject.isupper() else subject.upper()
    return row | {key: row[key].replace(subject, other) for key in row if key.endswith("_prompt")}


if __name__ == "__main__":
    source, out = map(Path, sys.argv[1:])
    splits = {name: json.loads((source / f"{name}.json").read_bytes()) for name in ("train", "valid", "test")}
    variants = {f"held-{fold}": held_out(splits, fold) for fold in range(FOLDS)}
    variants["recased"] = splits | {"test": [recased(row) for row in splits["test"]]}
    for variant, files in variants.items():
        (out / variant).mkdir(parents=True, exist_ok=True)
        for name, rows in files.items():
            (out / variant / f"{name}.json").write_text(json.dumps(rows))

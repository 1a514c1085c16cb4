"""The published layouts of edit cases, brought to one flat form."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from knowsweep.toolkit.rows import Pairs, plain_name

# ZsRE's names, and the plain word. Each counts only where the row lacks the name that it stands for.
ALIASES = {
    "src": "prompt",
    "alt": "target_new",
    "target": "target_new",
    "rephrase": "rephrase_prompt",
    "paraphrase_prompts": "rephrase_prompt",
    "loc": "locality_prompt",
    "loc_ans": "locality_ground_truth",
}
_PROBE_PROMPT = re.compile(r"(rephrase|locality|portability)(_\w+)?_prompt")


class Field(NamedTuple):
    written: str  # for messages
    name: str
    place: int  # among several probes of one kind
    value: Any


def asks_for_no_edit(row: Any) -> bool:
    """A few rows of the published ZsRE offer no alternative answer."""
    return isinstance(row, Pairs) and ("alt", "") in row and "answers" in dict(row)


def flat_fields(row: Pairs) -> Iterator[Field]:
    named = {plain_name(written): value for written, value in row}
    canonical = {name: ALIASES[name] for name in named if name in ALIASES and ALIASES[name] not in named}
    values = {canonical.get(name, name): value for name, value in named.items()}
    for written, value in row:
        name = canonical.get(plain_name(written), plain_name(written))
        if name == "requested_rewrite" and isinstance(value, Pairs):
            yield from _counterfact(value, values.get("neighborhood_prompts"))
        elif name in ("locality", "portability") and isinstance(value, Pairs):
            yield from _knowedit(name, value)
        elif _PROBE_PROMPT.fullmatch(name) and type(value) is list:
            yield from (Field(written, name, place, each) for place, each in enumerate(value))
        elif name.endswith("_ground_truth"):
            # Beside several prompts, a list holds an answer for each. Beside one, it holds aliases.
            prompts = values.get(name.removesuffix("ground_truth") + "prompt")
            answers = value if type(prompts) is list and type(value) is list else [value]
            yield from (Field(written, name, place, _answer(each)) for place, each in enumerate(answers))
        else:
            yield Field(written, name, 0, _answer(value) if isinstance(value, Pairs) else value)


def _counterfact(rewrite: Pairs, neighbours: Any) -> Iterator[Field]:
    fields = dict(rewrite)
    for name in ("prompt", "subject", "target_new"):
        yield Field(f"requested_rewrite.{name}", name, 0, _answer(fields.get(name)))
    for place, prompt in enumerate(neighbours if type(neighbours) is list else ()):
        yield Field("neighborhood_prompts", "locality_neighborhood_prompt", place, prompt)
        truth = _answer(fields.get("target_true"))
        yield Field("requested_rewrite.target_true", "locality_neighborhood_ground_truth", place, truth)


def _knowedit(metric: str, kinds: Pairs) -> Iterator[Field]:
    for kind, probes in kinds:
        prefix = f"{metric}_{plain_name(kind)}"
        for place, probe in enumerate(probes if type(probes) is list else [probes] if probes else []):
            fields = dict(probe) if isinstance(probe, Pairs) else {"prompt": probe}
            answer = _answer(fields.get("ground_truth"))
            if answer or "ground_truth" not in fields:  # the published files list probes that have no answer
                yield Field(f"{metric}.{kind}.prompt", f"{prefix}_prompt", place, fields.get("prompt"))
                yield Field(f"{metric}.{kind}.ground_truth", f"{prefix}_ground_truth", place, answer)


def _answer(value: Any) -> Any:
    """Text, from `{"str": …}` or from lists of aliases, however nested."""
    while type(value) is list:
        value = next((each for each in value if each), None)
    return dict(value).get("str", value) if isinstance(value, Pairs) else value

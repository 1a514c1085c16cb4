"""Reads the probes that ask a model to use its new fact: the fields `use_<kind>_prompt` and their answers."""

import re
from collections.abc import Iterator
from itertools import zip_longest

from knowsweep.io.fields import Fields, checked_text
from knowsweep_editing.data.cases import Probe, Prompt, Request
from knowsweep_editing.data.options import option_named, options_in

_FIELD = re.compile(r"(use_[a-z0-9_]+)_prompt")


def use_probes(fields: Fields, request: Request, aliases: tuple[str, ...]) -> list[Probe]:
    metrics = [found[1] for name in fields if (found := _FIELD.fullmatch(name))]
    if ("use_yes" in metrics) != ("use_no" in metrics):
        raise ValueError(
            "fields use_yes_prompt and use_no_prompt: give both, or always saying one would pass"
        )
    implied = {
        "use_yes": ("yes",),
        "use_no": ("no",),
        "use_reverse": (request.prompt.subject or "",),
        "use_negation": (request.target, *aliases),  # what it must not say
        "use_other_relation": ("",),
    }
    return [probe for metric in metrics for probe in _probes(fields, metric, implied.get(metric))]


def _probes(fields: Fields, metric: str, implied: tuple[str, ...] | None) -> Iterator[Probe]:
    """Several prompts beside one answer are wordings of one question. Beside a list, each has its own."""
    of_prompt, of_answer = fields.written(f"{metric}_prompt"), fields.written(f"{metric}_answer")
    prompts, given = fields.take(f"{metric}_prompt"), fields.take(f"{metric}_answer")
    if type(prompts) is not list:
        prompts, given = [prompts], [given]
    is_one = type(given) is not list and bool(given)
    answers = given if type(given) is list else [given] * len(prompts)
    aliases, is_first = fields.texts(f"{metric}_aliases"), True
    for prompt, answer in zip_longest(prompts, answers):
        if not (text := checked_text(of_prompt, prompt, required=bool(answer) and not is_one)):
            continue
        listed = [
            checked_text(of_answer, each, False) for each in (answer if type(answer) is list else [answer])
        ]
        first, *others = list(filter(None, listed)) or implied or [""]
        probe = Probe(
            metric=metric,
            prompt=Prompt(text=text),
            continuation=first,
            aliases=(*others, *aliases),
            rewords=is_one and not is_first,
        )
        checked_text(of_answer, first, required=not probe.must_stay)
        if metric.startswith("use_choice") and not option_named(first, options_in(text)):
            fields.notes.append(
                f"left out {of_prompt}, whose answer is not one of its options A, B and so on"
            )
            continue
        is_first = False
        yield probe

"""The names that people give the fields of edit cases, and the ways in which they nest them."""

import re
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from functools import lru_cache
from itertools import product, zip_longest
from typing import Any, NamedTuple

from knowsweep.io.fields import Fields, checked_text
from knowsweep.io.rows.values import Pairs, plain_name
from knowsweep_editing.data import statements

# Each counts only where the row lacks those before it. Beside a new target, `target` is the old one.
PROMPTS = ("prompt", "src", "question")
PLAIN_TARGETS = ("target", "answer")
_NEW = "(?:new|updated|corrected|revised|edited|edit|desired|counterfactual)"
_NEW_TARGET = re.compile(rf"alt|{_NEW}_?(?:target|answer|object)|(?:target|answer|object)_?{_NEW}")
_OLD_TARGET = r"(?:old|original|previous|true)_(?:target|answer)|(?:target|answer)_(?:old|original|true)"
_OLD_ANSWER = re.compile(rf"{_OLD_TARGET}|ground_truth|answers?|target")
_REPHRASE = re.compile(r"(?:rephrase[ds]?|paraphrase[ds]?|para(?=_))(?:_prompts?|_questions?)?(?:_?\d+)?")
_PROBE = re.compile(
    r"((?:locality|portability)_(?:[a-z0-9_]+?_)??)(?:prompt|question|ground_truth|answer|subject)"
)
_NESTED_NAMES = {
    **dict.fromkeys(("question", "new_question", "loc", "src"), "prompt"),
    **dict.fromkeys(("answer", "new_answer", "loc_ans", "target"), "ground_truth"),
}
_SPELLINGS = ("prompt", "target_new", "new_target", "subject", "rephrase_prompt", "rephrase_subject")
_PROBE_SPELLINGS = tuple(map("_".join, product(("locality", "portability"), ("prompt", "ground_truth"))))
# What the published files say about a case.
HARMLESS = re.compile(
    rf"\w+_(?:id|idx)|{_OLD_TARGET}|ground_truth|answers|pred|cond|source|subject_type|topic_type|relation"
    "|recalled_relation|llm_written|template_written"
)


class RawProbe(NamedTuple):
    """Holds a probe as the row gives it, before its subject and context are put in."""

    kind: str  # rephrase, or as a flat field's name begins: locality, locality_topic, portability_reasoning
    prompt: str
    subject: str = ""
    answer: str = ""  # a rephrase has the request's
    aliases: tuple[str, ...] = ()


def is_header(names: Sequence[str]) -> bool:
    has_target = any(name in PLAIN_TARGETS or _NEW_TARGET.fullmatch(name) for name in names)
    return has_target and any(name in PROMPTS for name in names)


def unfold_statement(fields: Fields) -> None:
    """Gives a row that holds a statement, and no prompt, the prompt and target that the statement makes."""
    name = next((each for each in statements.FIELDS if each in fields), None)
    if name and not any(each in fields for each in PROMPTS):
        target, text = target_field(fields), fields.text(name)
        try:
            if target in fields:
                raise ValueError(f"stands beside {fields.written(target)}, which has no question. Keep one")
            parts = statements.split_statement(text)
        except ValueError as error:
            raise ValueError(f"field {fields.written(name)}: {error}") from None
        fields.add(Pairs(zip((_prompt_field(fields), target), parts, strict=True)))


def target_field(fields: Fields) -> str:
    written = fields.written
    if new := list(filter(_NEW_TARGET.fullmatch, fields.columns)):
        first, *others = [name for name in new if name in fields] or new
        for other in others:
            if fields.take(other) != fields.take(first):
                raise ValueError(f"field {written(other)}: differs from {written(first)}. Keep one")
        return first
    name = next((name for name in PLAIN_TARGETS if name in fields.columns), "target_new")
    for other in fields.columns if name in PLAIN_TARGETS else ():
        if other != name and _may_be_target(other, name) and other.replace(name, "question") not in fields:
            raise ValueError(
                f"field {written(other)}: might be the new answer, as might {written(name)}. "
                "Name the one that is target_new"
            )
    if name == "answer" and ({"options", "choices"} & set(fields) or {"a", "b"} <= set(fields)):
        raise ValueError("holds a multiple-choice question. To make it an edit, name its answer target_new")
    return name


@lru_cache
def _may_be_target(other: str, name: str) -> bool:
    if HARMLESS.fullmatch(other) or _PROBE.fullmatch(other) or other.startswith("use_"):
        return False
    pattern = rf"(?:\w+_)?{name}(?:_?\d+|_[a-z])?|{_NEW}|correction|{_NEW}_(?:fact|value)"
    return bool(re.fullmatch(pattern, other))


def prompt_in(fields: Fields) -> str:
    return fields.text(_prompt_field(fields))


def _prompt_field(fields: Fields) -> str:
    return next((name for name in PROMPTS if name in fields.columns), "prompt")


def expected_in(fields: Fields) -> list[str]:
    """Reads the answer that a question should get, with its aliases, if the row has one."""
    name = next((each for each in ("expected", "expected_answer") if each in fields), None) or target_field(
        fields
    )
    return answers_in(fields.written(name), fields.take(name)) if name in fields else []


def probes_in(fields: Fields) -> Iterator[RawProbe]:
    prefixes: dict[str, None] = {}
    rephrases = []
    for name in fields:
        if _REPHRASE.fullmatch(name):
            rephrases += [text for text in fields.texts(name) if text not in rephrases]
        elif name in ("locality", "portability"):
            yield from _nested(fields, fields.written(name), name, fields.take(name))
        elif found := _PROBE.fullmatch(name):
            prefixes[found[1]] = None
    subjects = fields.texts("rephrase_subject")[: len(rephrases)]
    yield from (RawProbe("rephrase", *pair) for pair in zip_longest(rephrases, subjects, fillvalue=""))
    for prefix in prefixes:
        prompt = prefix + ("question" if f"{prefix}question" in fields else "prompt")
        answer = prefix + ("answer" if f"{prefix}answer" in fields else "ground_truth")
        yield from _paired(fields, prefix.rstrip("_"), prompt, answer, f"{prefix}subject")
    yield from _paired(fields, "locality", "loc", "loc_ans", "loc_subject")
    for prompt in fields.texts("neighborhood_prompts"):
        truth = _first_alias(fields.take("ground_truth" if "ground_truth" in fields else "target_true"))
        yield RawProbe("locality_neighborhood", prompt, answer=checked_text("target_true", truth))


def _paired(fields: Fields, kind: str, *names: str) -> Iterator[RawProbe]:
    """Beside several prompts, a list holds an answer for each. Beside one prompt, it holds aliases."""
    values = [fields.take(name) for name in names]
    is_several = type(values[0]) is list
    columns = [value if is_several and type(value) is list else [value] for value in values]
    of_prompt, of_answer, of_subject = map(fields.written, names)
    for prompt, answer, subject in zip_longest(*columns):
        if prompt or answer or subject:
            texts = checked_text(of_prompt, prompt), checked_text(of_subject, subject, False)
            first, *aliases = answers_in(of_answer, answer)
            yield RawProbe(kind, *texts, first, tuple(aliases))


def _nested(fields: Fields, written: str, kind: str, value: Any) -> Iterator[RawProbe]:
    """Read a probe, a list of probes, or an object with such a list for each kind."""
    if type(value) is list or not value:
        for each in value or ():
            yield from _nested(fields, written, kind, each)
    elif not isinstance(value, Pairs):
        raise ValueError(f"field {written}: must hold probes, each with a prompt and an answer")
    elif any(_NESTED_NAMES.get(name := plain_name(key), name) == "prompt" for key, _ in value):
        probe = fields.nested(written, value, _NESTED_NAMES)
        if "ground_truth" in probe.columns and not _first_alias(probe.take("ground_truth")):
            probe.take("prompt")
            fields.notes.append("left out a probe whose answer is empty")  # KnowEdit has many
        else:
            yield from _paired(probe, kind, "prompt", "ground_truth", "subject")
    else:
        for name, probes in value:
            if not _PROBE.fullmatch(f"{kind}_{plain_name(name)}_prompt"):
                raise ValueError(f"field {written}.{name}: a kind's name must be of ASCII letters and digits")
            yield from _nested(fields, f"{written}.{name}", f"{kind}_{plain_name(name)}", probes)


def unwrap_answer(value: Any) -> Any:
    """CounterFact wraps an answer as `{"str": …}`."""
    return dict(value).get("str", value) if isinstance(value, Pairs) else value


def answers_in(written: str, value: Any) -> list[str]:
    """Read an answer, or a list of it and its aliases, however that is nested."""
    first = checked_text(written, _first_alias(value))
    others = (checked_text(written, each, False) for each in _leaves(value))
    return list(dict.fromkeys([first, *filter(None, others)]))


def old_answer_in(fields: Fields, target_field: str) -> str:
    """No score depends on there being one, so one that cannot be read counts as none."""
    names = (name for name in fields if name != target_field and _OLD_ANSWER.fullmatch(name))
    answers = (_first_alias(fields[name]) for name in names)
    return next((each.strip() for each in answers if isinstance(each, str)), "")


def _leaves(value: Any) -> Iterator[Any]:
    if type(value) is list:
        for each in value:
            yield from _leaves(each)
    else:
        yield unwrap_answer(value)


def _first_alias(value: Any) -> Any:
    while type(value) is list:
        value = next((each for each in value if each), None)
    return unwrap_answer(value)


@lru_cache
def misspelling_of(name: str) -> str | None:
    """Return what an unread field was probably meant to be, if leaving it out would drop a metric."""
    if name in (*_SPELLINGS, *PROMPTS, *PLAIN_TARGETS):
        return None
    if name == "new_question":
        return "portability_prompt, with portability_ground_truth"
    if name.startswith("use_") and name.endswith(("_question", "_answer", "_ground_truth", "_aliases")):
        return "use_<kind>_prompt, with use_<kind>_answer"
    if name.startswith(("locality", "portability", "rephrase", "paraphrase")):
        return "rephrase_prompt, or locality_<kind> or portability with _prompt and _ground_truth"
    return next(iter(get_close_matches(name, _SPELLINGS + _PROBE_SPELLINGS, n=1, cutoff=0.8)), None)

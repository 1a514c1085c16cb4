"""Numbers that nothing shows to be clinical. No list of shapes could cover every way to give an age."""

import re

from knowsweep.toolkit.words import Span, word_spans

_SPELT = r"(?:(?:thir|four|fif|six|seven|eigh|nine)teen|(?:twen|thir|for|fif|six|seven|eigh|nine)ty)"
_ONE = rf"(?:\d{{1,3}}(?:[, ]\d{{3}}){{1,2}}|\d{{1,6}}(?:\.\d{{1,4}})?|{_SPELT}(?:-[a-z]{{3,5}})?)"
_AMOUNT = rf"(?<![\w.]){_ONE}(?: ?(?:[-\u2013/x\u00d7]|to|by|or) ?{_ONE}){{0,2}}"
_UNIT = (
    r"(?:%|°|\u00ba|/ ?(?:min|mm|[\u00b5\u03bcumd]?l|hpf|hr?)|[mkdnp\u00b5\u03bcu]?(?:g|l|mol|eq|iu|osm)\b"
    r"|[cmk]m|mcg|(?:kcal|cc|ms|msec|mv|hz|oz|lbs?|ft|in(?=[ ]*[).,])|bpm|mmhg|fl|u|cfu"
    r"|percent|degrees?|units?|per"
    r"|(?:st|nd|rd|th) (?:percentile|rib|intercostal|cranial|trimester|digit|degree|week|day)|fold|pack"
    r"|second|minute|hour|day|week|month)s?\b)"
)
_MEASURE = (
    r"(?:type|stage|grade|class|phase|factor|trisomy|chromosome|gravida|para|ph|bmi|inr|score|pulse|pressure|rate"
    r"|day|week|lead|level|count|scale|index|gravity|sodium|potassium|chloride|glucose|ratio|complex|receptor"
    r"|serotype|interleukin|respirations|temperature|creatinine|hemoglobin|apgar|bp|hr|rr|gcs)s?"
)
_CLINICAL = re.compile(
    "|".join(
        [
            rf"{_AMOUNT}[ -]?{_UNIT}",
            rf"\b{_MEASURE}(?: (?:is|are|was|of)){{0,2}}[ :=-]{{1,3}}{_AMOUNT}[a-c]?\b",
            # Years are a duration only where the wording says so.
            rf"\b(?:for|past|last|over|every|within|after|in) (?:about |nearly )?{_AMOUNT} years\b",
            rf"{_AMOUNT}[ -]years?(?= (?:ago|history|earlier|later|prior|before|survival|risk)\b)",
            r"(?<![\w.])\d\d?(?= (?!years|yrs|[hw]as\b|is\b|as\b)(?-i:[a-z]{3,}s)\b)",  # 3 episodes
            r"(?<![\w./])(?:\d{1,3}\.\d{1,3}|\d\d?/(?:[2-6]|10)|[1-4]\+)(?![\w/]|\.\d)",  # 7.35, 3/6, 2+
            r"\b[^\W\d]{1,8}-?\d{1,3}(?:[a-z]\d?)?\b(?![-/]\d)|\b\d\d?(?:,\d\d?)?-[^\W\d]{2,}",  # B12, 5-HT
            r"\bg\d\d?p\d{1,4}\b|\bt\(\d\d?[;:]\d\d?\)|\b4[5-7], ?x[xy0o]{0,2}\b",
        ]
    ),
    re.IGNORECASE,
)
_ARITHMETIC = re.compile(r"[\d\s.,/*+=<>()%:x\u00d7\u2013-]{1,30}|\d\d? years")


def unexplained_numbers(text: str, is_option: bool) -> list[Span]:
    """An option may be a bare number or a sum, since many questions ask for one."""
    if is_option and _ARITHMETIC.fullmatch(text):
        return []
    clinical = {at for found in _CLINICAL.finditer(text) for at in range(*found.span())}
    spans = [span for span in word_spans(text) if span[0] not in clinical]
    digits = [span for span in spans if re.search(r"\d", text[slice(*span)])]
    spelt = re.finditer(rf"\b{_SPELT}(?:[- ](?:one|two|three|four|five|six|seven|eight|nine))?\b", text, re.I)
    return digits + [found.span() for found in spelt if found.start() not in clinical]

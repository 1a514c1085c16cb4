"""The only numbers that may be sent: values of measures, doses and durations, and ages as bands."""

import re
from bisect import bisect_right
from collections.abc import Iterator

from knowsweep.io.words import Span

_SMALL = "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_SPELT = dict(zip(f"{_SMALL} seventeen eighteen nineteen".split(), range(1, 20), strict=True))
_SPELT |= zip(_TENS.split(), range(20, 100, 10), strict=True)
_IN_WORDS = "|".join(sorted(_SPELT, key=len, reverse=True))
_FEW = "one|two|three|four|five|six|seven|eight|nine|ten|twelve"

# Neither end may be part of a longer number, such as a date or a telephone number.
_START = r"(?<![\w.#@])(?<!\d[-/:,])"
_END = r"(?![\w@]|[-/:.,]\d)"
_ONE = r"(?:[1-9]\d{0,2}(?:,\d{3}){1,2}|(?:0|[1-9]\d{0,5})(?:\.\d{1,4})?)"
_AMOUNT = rf"{_ONE}(?: ?(?:-|x|\u00d7|to) ?{_ONE}){{0,2}}"
_SHORT = r"(?:0|[1-9]\d{0,2})(?:\.\d{1,3})?"
_COUNT = rf"(?:(?:[1-9]\d?(?:-| to ))?[1-9]\d?(?:\.5)?|(?<!ty[- ])(?:{_FEW}))"
# More than 50 years would give an age away.
_YEARS = rf"(?:(?:[1-9](?:-| to ))?(?:50|[1-4]?\d)(?:\.5)?|(?<!ty[- ])(?:{_FEW}))"
_PER = r"(?: ?/ ?(?:[mdμu]?l|mm\^?3|m\^?2|kg|g|min(?:ute)?|h(?:r|our)?|24 ?h|day|hpf|s(?:ec)?|cell))"
_UNIT = (
    r"(?:%|° ?[cf]?|deg [cf]|(?:[mnpμuk]|mc)g|[mdμ]l|[mμunp]?mol|meq|[mμ]?iu|[mμ]u|mosm(?:ol)?|mm ?hg"
    r"|[cm]m ?h2o|[cmμn]m[23]?|kcal|msec|mv|hz|oz|lbs?|bpm|fl|kpa|units|percent|degrees|pounds|grams?"
    rf"|lit(?:er|re)s?|(?:[gul]|million|cells|breaths|beats|cfu|copies)?{_PER}){_PER}{{0,2}}"
)
_MEASURE = (
    "ph|bmi|inr|score|pulse|rate|respirations|temperature|temp|hr|rr|gcs|apgar|gravity|ratio|gap|sodium|potassium"
    "|chloride|bicarbonate|calcium|glucose|creatinine|bun|urea|hemoglobin|haemoglobin|hb|hgb|hematocrit|hba1c|wbc"
    "|platelets|bilirubin|albumin|lactate|troponin|alt|ast|tsh|crp|esr|mcv|spo2|saturation|pa?co2|pa?o2"
)
_RANKED = (
    "type|stage|grade|class|phase|factor|trisomy|chromosome|gravida|para|leads?|nerves?|cn|complex|interleukin"
    "|il|angiotensin|caspase|serotype|collagen|topoisomerase|polymerase|mhc|men|hpv|hsv|hhv|hiv|cox|glut|zone"
)
_PERIOD = rf"(?:{_COUNT}[ -](?:day|week|month)|{_YEARS}[ -]year)s?(?![ -](?:old|of age|of life))"
_IS = r"(?: (?:is|are|was|of))?[ :=]{1,3}"
_PRESSURE = r"(?:[4-9]|[12]\d)\d/(?:[2-9]|1\d)\d(?: ?mm ?hg)?"
_SINCE = "ago|history|earlier|later|prior|before|after|of|gestation|pregnant"
# Each value, with the wording that must come before it.
_VALUES = [
    # These measures' own names could be initials, and pass only with a value.
    ("", rf"bp:? {_PRESSURE}|(?:hr|rr|hb):? {_SHORT}(?: ?{_UNIT})?"),
    ("", rf"[1-9]\d\d?/[1-9]\d\d? ?mm ?hg|{_AMOUNT}[ -]?{_UNIT}"),
    # These units have other readings, as in "94 m", so only likely amounts pass.
    ("", r"1?\d(?:\.\d\d?)?[ -]?[gl]|\d{3,4}[ -]?(?:g|ms|cc)|[12]\.\d\d? m|[1-7] ft(?: 1?\d in)?"),
    ("", rf"{_COUNT}[ -](?:(?:second|minute|hour|pack[ -]year|pack|drink|dose|episode|time)s?|min)"),
    ("", r"[1-9]\d?(?:st|nd|rd|th) (?:percentile|rib|intercostal|cranial|trimester|digit)"),
    ("", r"[1-6]/6(?=(?: \w+)? (?:\w*systolic|\w*diastolic|murmur))|[1-4]\+"),
    ("", r"g\d\d?p\d{1,4}|t\(\d\d?;\d\d?\)|4[5-7], ?x[xy0o]{0,2}"),
    # A stretch of the calendar is a duration, and no age, only where the wording says so.
    (r"\b(?:for|past|last|next|over|every|within|after|in) (?:about |nearly )?", _PERIOD),
    ("(?<!born )", rf"{_PERIOD}(?='? (?:{_SINCE})\b)"),
    ("^", rf"{_COUNT} (?:day|week|month)s?$"),
    (rf"\b(?:bp|pressure){_IS}", _PRESSURE),
    (rf"\b(?:strength|power){_IS}", "[0-5]/5"),
    (rf"\bpain{_IS}", r"(?:10|\d)/10"),
    (rf"\b(?:{_MEASURE}){_IS}", rf"{_SHORT}(?![ -]?(?:{_UNIT}|y|mo|week|day))"),
    ("", rf"(?:{_RANKED})[ -]?(?:[12]?\d|[ivx]{{1,4}})[a-c]?"),
]
_VALUE = re.compile(
    "|".join(f"{before}{_START}(?P<value{at}>{value}){_END}" for at, (before, value) in enumerate(_VALUES))
)
_CAPITALS = "mL dL L μL mEq IU mIU μIU mU μU U mOsm Hg mmHg H2O mV Hz fL kPa C F BP HR RR Hb"
_SPELLINGS = {each.lower(): each for each in f"{_CAPITALS} CN IL MHC HPV HSV HHV HIV".split()}

_NUMBER = rf"\d{{1,3}}(?:\.\d)?|(?:{_IN_WORDS})(?:[- ](?:{_IN_WORDS}))?"
_AGE = re.compile(
    rf"{_START}(?<!hundred )(?<!hundred and )(?P<label>aged?(?: of|:)? )?(?P<number>{_NUMBER})"
    r"(?:[- ]?(?P<unit>y(?:ea)?r|mo(?:nth)?|w(?:ee)?k|day|hour)s?)?"
    rf"(?P<old>[- ]?(?:old|of age|y\.?/?o))?{_END}"
)
_IN_YEARS = {"y": 1, "m": 1 / 12, "w": 7 / 365, "d": 1 / 365, "h": 1 / 8760}
# MeSH's age groups, each with the age in years at which it begins.
_BANDS = {
    0: "newborn",
    1 / 12: "infant",
    2: "preschool child",
    6: "child",
    13: "adolescent",
    19: "young adult",
    25: "adult",
    45: "middle-aged",
    65: "elderly",
    80: "very elderly",
}


def values(text: str) -> Iterator[tuple[Span, str]]:
    """Finds the values in `plain` text, and gives each in its usual spelling."""
    for found in _VALUE.finditer(text):
        assert found.lastgroup
        yield found.span(found.lastgroup), re.sub(r"h2o|[a-zμ]+", _spelt, found[found.lastgroup])


def _spelt(found: re.Match[str]) -> str:
    is_code = re.fullmatch(r"[ivx]{2,4}|[iv]|x[xy]{1,2}", found[0])
    return found[0].upper() if is_code else _SPELLINGS.get(found[0], found[0])


def age_bands(text: str) -> Iterator[tuple[Span, str]]:
    for found in _AGE.finditer(text):
        is_gestational = text.endswith("gestational ", 0, found.start())
        if (found["label"] or found["old"]) and not is_gestational:
            number = sum(_SPELT.get(each) or float(each) for each in re.split("[- ]", found["number"]))
            years = number * _IN_YEARS[(found["unit"] or "y")[0]]
            yield found.span(), list(_BANDS.values())[bisect_right(list(_BANDS), years) - 1]

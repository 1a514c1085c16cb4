"""Words that a tagger takes for names, but that are medicine. Both word lists are model-written."""

import re
from pathlib import Path

from knowsweep.toolkit.words import stem

_EPONYMS, _TERMS = (
    frozenset(map(stem, (Path(__file__).parent / name).read_text("utf-8").split()))
    for name in ("eponyms.txt", "terms.txt")
)
_ENDING = re.compile(
    r"\w{2,}(?:itis|osis|iasis|emia|uria|oma|pathy|plasia|penia|megaly|rrhea|lysis|ectomy|[os]tomy|scopy|graphy"
    r"|gram|algia|coccus|bacter|bacillus|monas|myces|plasma|virus|ium|m[yi]cin|cillin|oxacin|azole|vir|pril"
    r"|sartan|statin|triptan|mab|nib|pam|parin|ase|ol|ide|ate|ine|one|ic|al|[st]ion|ous|ive|ism|cyte|gen|ar|ary"
    r"|ity|[ae]nce|ment|ing|ed)s?",
    re.IGNORECASE,
)
# After one of these, even a common name in the possessive is an eponym.
_SURE_NOUN = r"disease|syndrome|phenomenon|palsy|virus|triad|sign|capsule|law|esophagus|area|lymphoma|sarcoma"
_NOUN = (
    r"(?:disorder|sign|reflex|bod(?:y|ie)|cell|ulcer|node|nodule|lesion|tumou?r|maneuver|manoeuvre|test|score"
    r"|stain(?:ing)?|scale|criteria|classification|stage|fracture|cyst|anomaly|malformation|procedure|operation"
    r"|catheter|ultraso\w+|factor|toxin|duct|gland|fib(?:er|re)|tube|tendon|ligament|membrane|pouch|space|spot"
    r"|ring|rod|line|point|triangle|murmur|breathing|respiration|gait|position|smear|agar|chromosome|protein"
    r"|reaction|cycle|effect|block|type|angina|(?:spotted )?fever|diverticulum|contracture|deformity|aphasia"
    r"|ataxia|chorea|dementia|granule|patch(?:es)?|papule|crystal|rosette|plexus|apparatus|lactate|solution|lamp"
    r"|monitor(?:ing)?|tear|red|blue|coma|positive|negative|muscular|degeneration|translocation|surgery"
    r"|\w+(?:itis|oma|osis|emia|pathy|plasia|trophy))s?"
)
_MORE_EPONYMS = r"['\u2019]?(?:[-\u2013 ][A-Z][\w'\u2019]+){0,2}[- ]"
_BEFORE_A_SURE_NOUN = re.compile(rf"{_MORE_EPONYMS}(?i:{_SURE_NOUN})\b")
_BEFORE_A_NOUN = re.compile(rf"{_MORE_EPONYMS}(?i:{_SURE_NOUN}|{_NOUN})\b")
_BEFORE_A_DISEASE = re.compile(r"(?:[-\u2013][A-Z]\w+){0,2} (?:syndrome|disease|virus|phenomenon|palsy)\b")
_AFTER_A_NOUN = re.compile(
    r"(?i:\b(?:tetralogy|loop|circle|sphincter|ampulla|islets?|ligament|foramen|organ|pouch|space|nodes?|canal"
    r"|cells?|aqueduct|triangle|bundle) of|\bfactor (?:V|5)) $"
)


def is_term(word: str) -> bool:
    return stem(word) in _TERMS


def looks_medical(word: str) -> bool:
    """Or like any other English word that is no name."""
    return bool(_ENDING.fullmatch(word))


def is_eponym(text: str, start: int, end: int, is_common_name: bool) -> bool:
    """In "Wilson disease" it is, and in "Wilson's tests" it is a patient."""
    word = text[start:end]
    possessive = bool(re.search(r"['\u2019]", word))
    if stem(word) not in _EPONYMS:
        return not (possessive or is_common_name) and bool(_BEFORE_A_DISEASE.match(text, end))
    if possessive and not is_common_name:
        return True
    noun = _BEFORE_A_SURE_NOUN if possessive else _BEFORE_A_NOUN
    alone = possessive and re.match(r"\s*(?:[,.;:)]|$)", text[end : end + 4])
    return bool(alone or noun.match(text, end) or _AFTER_A_NOUN.search(text[max(0, start - 16) : start]))

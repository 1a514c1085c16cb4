"""Finds names of people, places and firms that are made of words which the vocabulary lets through."""

import re
from collections.abc import Mapping, Sequence

from knowsweep.io.words import COMMON_WORDS, FUNCTION_WORDS, Span, word_spans
from knowsweep_distill.privacy.terms import term_spans
from knowsweep_distill.privacy.text import bare, offsets
from knowsweep_distill.privacy.vocabulary import Vocabulary

_LONGEST_NAME = 7  # of the medical words that are taken for part of a name on weak evidence
_WORD = rf"(?!(?:{'|'.join(sorted(FUNCTION_WORDS))})\b)[\w']{{1,30}}"
_RUN = rf"{_WORD}(?:(?:[ -]| & ){_WORD}){{0,3}}"
_SHORT = rf"(?!(?:{'|'.join(sorted(COMMON_WORDS))})\b)[a-z]{{2,{_LONGEST_NAME}}}\b(?<!ed)(?<!ly)"
_PEOPLE = (
    "wife|husband|partner|spouse|fiancee?|(?:grand|step|god)?(?:son|daughter|mother|father)|mum|mom|dad|sister"
    "|brother|twin|niece|nephew|aunt|uncle|cousin|(?:boy|girl)?friend|neighbou?r|roommate|carer|caregiver"
    "|guardian|nurse|midwife|interpreter|colleague|boss"
)
_SPEAKERS = (
    f"{_PEOPLE}|patient|pt|parents?|family|child|boy|girl|(?:wo)?man|(?:fe)?male|doctor|physician|also"
)
# Whatever these point to is a name, even inside a term: Mrs Bell's palsy.
_SURE = [
    r"\b(?:mrs?|miss|mx|dr|prof(?:essor)?|sir|rev|sgt|capt|(?:nick)?named|(?:sur|nick)?name(?: is| was|:)"
    r"|surname|a\.?k\.?a|goes by|signed(?: by)?|[sd]/o|dear|attn)\b[.:]? ?[\"'(]?(?:[a-z]\. ?){0,3}"
    rf"({_WORD}(?:[ -]{_SHORT})?)",
    rf"(?:\bms\.|(?:^|[.\n] ?)ms) ({_WORD})",
]
_LIKELY = [
    # Only a person fills these slots.
    r"\b(?:(?:seen|reviewed|examined|assessed|dictated|written|referred|witnessed|approved|prescribed"
    r"|checked|collected|reported|operated on|brought in|visited) by:?|(?:patient|pt|attending|consultant"
    rf"|surgeon|nurse|gp|pcp|provider|author|contact|kin|witness|cc|re):) ?(?!(?:{_SPEAKERS})s?\b)({_SHORT})",
    # And only a place fills this one, unless it is a phrase such as "at night".
    r"\b(?:(?:place|bed|appointment|job|shift|rehab|hospice|home|clinic|hospital|centre|center|school|ward"
    r"|unit|pharmacy|team|staff|colleagues|doctor|gp) (?:at|from)|(?:drove|driven|flown|commutes) (?:in )?"
    r"from) (?!(?:home|night|rest|risk|birth|work|school|age|term|bedtime|first|once|least|high|low|\d+)\b)"
    rf"({_RUN})",
    rf"\b(?:{_PEOPLE}|called|known as|(?:spoke|talked) (?:to|with))(?: |, | ?[(\"])({_SHORT})",
    rf"\b(?!(?:{_SPEAKERS})\b)({_SHORT}) (?:says|said|states|denies|complains|lives|works|smokes|phoned"
    r"|reports|presents|called|arrived|refuse[sd]|wants|asks|asked|signed|takes|agree[sd]|drinks|admits|c/o"
    r"|(?:was|is) (?:admitted|brought|discharged|referred)|and (?:his|her) (?:wife|husband|son|daughter))\b",
    rf"\b(?:ask|tell|inform|call|ring|page|thanks?|met) (?!(?:{_SPEAKERS})s?\b)({_SHORT})",
    rf"\b({_RUN}) (?:employee|(?:co-?)?worker|driver|pilot|retiree|manager|engineer|executive|student"
    r"|cashier|clerk|salesman|analyst|graduate|native)s?\b",
    r"\b(?:(?:work(?:s|ed|ing|er)?|job|employed|employee|retired|stud(?:ies|ying|ent)|enrolled|teach(?:es|er)"
    r"|driver|manager|engineer|clerk|cashier|volunteers?|insured) (?:at|for|by|from|with|in)"
    r"|(?:liv(?:es|ed|ing)|resid(?:es|ing|ent)|born|raised|grew up|stay(?:s|ed|ing)) (?:in|at|on|near|of)"
    r"|(?:moved|travell?ed|flew|returned|transferred|trip|visiting) (?:from|to)|(?:seen|treated|admitted) at"
    rf"|attends|(?:employer|insurer|address|town|school)(?: is|:)) (?:the )?({_RUN})",
    rf"\b({_RUN}) (?:hospital|clinic|infirmary|hospice|medical cent(?:er|re)|university|college|academy"
    r"|school|street|road|avenue|lane|county|city|village|creek|park|inc|ltd|llc|corp|corporation|company|airlines"
    r"|motors|industries|church|hotel|residence|household|family(?! (?:history|members?))"
    r"|associates|partners|foundation|institute|elementary|lake|valley|river|island|bay|heights|farm|estate)\b",
]
_CUES = [(re.compile(each), each in _SURE) for each in (*_SURE, *_LIKELY)]


def find_names(text: str, tags: Sequence[Mapping[str, float]], vocabulary: Vocabulary) -> list[Span]:
    """Returns the names' spans in `plain` text. `tags` are the tagger's for each of its words."""
    spans = word_spans(text)
    words = [bare(text[slice(*span)]) for span in spans]
    in_terms = offsets(term_spans(text, vocabulary))
    cued = {
        at
        for cue, is_sure in _CUES
        for found in cue.finditer(text)
        for at in range(*found.span(1))
        if is_sure or at not in in_terms
    }
    is_open = [spans[at][0] not in in_terms and word not in COMMON_WORDS for at, word in enumerate(words)]
    named = {at for at, (start, _) in enumerate(spans) if start in cued}
    people = set()
    for at, (word, chances) in enumerate(zip(words, tags, strict=True)):
        person, thing = chances.get("PER", 0), chances.get("LOC", 0) + chances.get("ORG", 0)
        # The tagger takes most drugs, microbes and abbreviations for names.
        is_technical = word in vocabulary.words and (
            len(word) > _LONGEST_NAME or not vocabulary.spellings[word].islower()
        )
        if is_open[at] and not is_technical and person + thing > (0.9 if word in vocabulary.words else 0.5):
            named.add(at)
            people.update([at] if person > 0.5 and word not in vocabulary.words else [])
    for at in people - {len(spans) - 1}:  # a short word that follows a person's name is its other half
        end, after = spans[at][1], at + 1
        adjoins = text[end : spans[after][0]] == " " and not text.endswith("'s", 0, end)
        if adjoins and is_open[after] and len(words[after]) <= _LONGEST_NAME:
            named.add(after)
    # One sighting after a title gives every other away.
    titled = {bare(found[1].split()[0]) for cue, is_sure in _CUES if is_sure for found in cue.finditer(text)}
    return [span for at, span in enumerate(spans) if at in named or (is_open[at] and words[at] in titled)]

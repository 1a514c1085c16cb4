"""The closed vocabulary: all that a teacher may be told, apart from measurements and age bands."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from importlib.metadata import version
from itertools import chain, pairwise
from pathlib import Path
from typing import Literal

from knowsweep.graphs.graph import Graph
from knowsweep.io.artefacts import Artefact, ArtefactCache, Item, json_array
from knowsweep.io.files import digest
from knowsweep.io.words import COMMON_WORDS
from knowsweep_distill.privacy import sources
from knowsweep_distill.privacy.text import bare, key, plain

type Scope = Literal["medical", "general"]

VERSION = 4  # of the gate: raise it with any change to what may pass, or to what an artefact holds
LONGEST_TERM = 6
_SHORTEST_UNCASED = 6  # a shorter word that nothing shows to be a common noun may be initials or a name
_TECHNICAL = 9  # a definition's word of this length counts though no term holds it
_WORD = re.compile(r"[^\W_]+(?:['\u2019]s\b)?\+*")
_CLAUSE = re.compile(r"[,;:()\[\]]|(?<!\b[Ss]t)\.(?: |$)")
# An inverted heading, or a number that may be an age or anything else in a question.
_NO_TERM = re.compile(r"[,;:()\[\]]|(?:^| )\d+(?: |$)|\d{3}|\byears?\b")
_CALENDAR = re.compile(r"(?:year|month|week|day)s?")
_SYMBOL = re.compile(r"[a-z]{1,6}\d\d?(?:[a-z]\d?\d?)?\+?|\d\d?[pq]\d\d?")  # CD4+, CYP3A4, 22q11
_ENDING = re.compile(
    r".{3,}(?:itis|osis|iasis|emia|uria|pathy|plasia|penia|megaly|rrhea|lysis|tomy|scopy|graphy|plasty|algia"
    r"|coccus|bacter|bacillus|virus|[lndt]ase|cyte|genic|[aeiou]tic|ergic|stomy|centesis|pexy|rrhaphy)"
)
_INFLECTION = re.compile(r"(?:i?e?[sd]|ing|i?ly|ment|ness|ion|er|est|al|[ey])$")


@dataclass(frozen=True)
class Vocabulary:
    """Words are `plain`, and phrases are `key`s."""

    spellings: dict[str, str]  # of every word that is known, even if only in a term, and of a few phrases
    words: frozenset[str]  # those that need no neighbour to show that they are no name
    terms: frozenset[str]
    pairs: frozenset[str]  # neighbours in a term or a definition, of which only one is among `words`
    ordinary: frozenset[str]  # words and phrases, for options only
    names: frozenset[str]  # of people, places and firms

    def to_item(self) -> Item:
        parts = {name: each if isinstance(each, dict) else sorted(each) for name, each in vars(self).items()}
        return Item({"terms": len(self.terms)}, {"text": json_array(parts)})

    @staticmethod
    def from_item(item: Item) -> Vocabulary:
        return _parsed(item.arrays["text"].tobytes())

    def with_terms(self, terms: Iterable[str], may_hold_places: bool = False) -> Vocabulary:
        """A word that is known keeps its standing, so no list can turn a name into a medical word."""
        spellings, words, phrases = dict(self.spellings), set(self.words), []
        for term in dict.fromkeys(terms):
            phrase = _WORD.findall(plain(term).replace("'s ", " "))
            if not all(word in spellings for word in phrase):
                for written in _WORD.findall(term):
                    spellings.setdefault(plain(bare(written)), bare(written))
            for word in phrase:
                is_new = word not in self.spellings and word not in self.names and word.isalpha()
                is_telling = len(phrase) == 1 or _ENDING.fullmatch(word)
                if is_new and len(word) >= _SHORTEST_UNCASED and is_telling:
                    words.add(word)
            if 0 < len(phrase) <= LONGEST_TERM and not _NO_TERM.search(term):
                phrases.append(phrase)
        if may_hold_places:
            harmless = words | COMMON_WORDS
            phrases = [
                phrase
                for phrase in phrases
                if all(len(word) < 3 or word in harmless for word in phrase) or self._is_eponym(phrase)
            ]
        whole = {
            key(phrase)
            for phrase in phrases
            if phrase[0] not in COMMON_WORDS
            and (phrase[-1] not in COMMON_WORDS or len(phrase[-1]) == 1)
            and (len(phrase) == 1 or not words.isdisjoint(phrase))
        }
        spellings |= {word: word for word in words - self.words if spellings.get(word, "").istitle()}
        return replace(self, spellings=spellings, words=frozenset(words), terms=self.terms | whole)

    def _is_eponym(self, phrase: list[str]) -> bool:
        """Judges by the head noun: "Wilson disease" and "loop of Henle" pass, and "New York" does not."""
        head = phrase[phrase.index("of") - 1] if "of" in phrase else phrase[-1]
        return head in self.words and key([head]) in self.terms


@lru_cache(maxsize=1)  # every job of a trial comes with the same one
def _parsed(text: bytes) -> Vocabulary:
    parts = json.loads(text)
    return Vocabulary(parts.pop("spellings"), **{name: frozenset(each) for name, each in parts.items()})


def vocabulary_artefact(scope: Scope, graph: Artefact | None = None) -> Artefact:
    """The driver builds it, so that it can tell at once whether anything could be sent."""
    spec = {
        "version": VERSION,
        "scope": scope,
        "packages": {name: version(name) for name in sources.PACKAGES},
        "lists": digest([_listed(name) for name in ("terms", "ordinary", "names", "vague")]),
    }
    artefact, store = Artefact("vocabulary", spec, (graph,) if graph else ()), ArtefactCache()
    if artefact not in store:
        if graph:
            concepts = Graph.from_item(store[graph])
            aliases = (alias for each in concepts.aliases for alias in each)
            public = Vocabulary.from_item(store[vocabulary_artefact(scope)])
            vocabulary = public.with_terms([*concepts.names, *aliases], may_hold_places=True)
        else:
            vocabulary = public_vocabulary(scope)
        store[artefact] = vocabulary.to_item()
    return artefact


@cache
def public_vocabulary(scope: Scope) -> Vocabulary:
    if scope == "general":
        medical = public_vocabulary("medical")
        english = {word for word in sources.english_words() if word.islower() and len(word) > 2}
        known = medical.words | (english - medical.names - COMMON_WORDS)
        spellings = {word: word for word in known} | medical.spellings
        return replace(medical, spellings=spellings, words=known, terms=medical.terms | _keys(known))
    found, own, drugs = list(sources.medical_sources()), _listed("terms"), sources.drugs()
    # The project's own lists overrule the rest, but only for the words that they hold alone.
    alone = {plain(term): term for term in own if _WORD.fullmatch(term)}
    ordinary = {plain(each): each for each in _listed("ordinary")}
    names = {plain(name) for name in (*sources.names_and_places(), *_listed("names")) if " " not in name}
    names -= {*alone, *ordinary}
    texts = [text for each in found if each.has_case for text in (*each.terms, *each.labels)]
    cased = _clauses([*texts, *(text for each in found for text in each.definitions)])
    labels = " ".join(text for each in found for text in (*each.terms, *each.labels))
    spellings, words = _words(cased, set(_WORD.findall(labels.lower())), sources.english_words() - names)
    generic = {name for name in drugs if name.isalpha() and len(name) >= _SHORTEST_UNCASED}
    generic |= {word for word in re.findall(r"\b[a-z]{10,}\b", " ".join(drugs)) if word not in spellings}
    symbols = {each.lower(): each for each in sources.gene_symbols() if _SYMBOL.fullmatch(each.lower())}
    free = {word: word for word in generic} | symbols
    vocabulary = Vocabulary(
        spellings | free | {plain(term): term for term in own} | ordinary,
        frozenset((words | set(free)) - names - COMMON_WORDS | set(alone)),
        _keys({*free, *filter(_ENDING.fullmatch, words)}) | {key(_WORD.findall(plain(term))) for term in own},
        frozenset(),
        frozenset(ordinary),
        frozenset(names),
    ).with_terms([*own, *(term for each in found for term in each.terms), *drugs])
    pairs = _pairs([*cased, *_clauses(term for term in own if " of " not in term)], vocabulary.words)
    return replace(vocabulary, pairs=frozenset(pairs), terms=vocabulary.terms - _keys(_listed("vague")))


def _listed(name: str) -> list[str]:
    """Entries are parted by commas and line breaks."""
    text = re.sub(r"#.*", "", (Path(__file__).parent / f"{name}.txt").read_text("utf-8"))
    return [each.strip() for each in re.split(r"[,\n]", text) if each.strip()]


def _keys(words: Iterable[str]) -> frozenset[str]:
    return frozenset(key([word]) for word in words)


def _clauses(texts: Iterable[str]) -> list[list[str]]:
    clauses = dict.fromkeys(_CLAUSE.split(";".join(texts).replace("'s ", " ")))
    return [words for words in map(_WORD.findall, clauses) if words]


def _words(
    clauses: list[list[str]], in_labels: set[str], english: set[str]
) -> tuple[dict[str, str], set[str]]:
    """Returns each word's usual spelling, and the terms' words and inflections that are no proper nouns."""
    # A capital says nothing at the start of a clause.
    counts = Counter(chain.from_iterable(clause[1:] for clause in clauses))
    counts.update({clause[0] for clause in clauses if clause[0].islower()})
    spellings = {plain(word): word for word, _ in reversed(counts.most_common())}
    for word in english:
        if word.islower() and word.title() not in english and (word in in_labels or _ENDING.fullmatch(word)):
            spellings.setdefault(word, word)
    roots = set(map(_root, in_labels))
    words = {
        word
        for word, usual in spellings.items()
        if (word in in_labels and _SYMBOL.fullmatch(word))
        or (
            usual.islower()
            and word.isalpha()
            and len(word) > 3 - (word in english)
            and (_root(word) in roots or len(word) >= _TECHNICAL or _ENDING.fullmatch(word))
        )
    }
    return {word: each if len(each) == len(word) else word for word, each in spellings.items()}, words


def _root(word: str) -> str:
    return _INFLECTION.sub("", word) if len(word) > 4 else word


def _pairs(clauses: list[list[str]], words: frozenset[str]) -> Iterator[str]:
    folded = cache(plain)
    for written in set(chain.from_iterable(map(pairwise, clauses))):
        first, second = folded(written[0]), folded(written[1])
        # "Vitamin A" is a pair, and "causes a" is none.
        has_filler = first in COMMON_WORDS or (second in COMMON_WORDS and written[1] not in ("A", "I"))
        if (first in words) != (second in words) and not has_filler and not _CALENDAR.fullmatch(second):
            yield key([first, second])

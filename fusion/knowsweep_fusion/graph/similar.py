"""Adds the links that no alias gives: abbreviations, and the nearest name for an option that has none."""

import re
from collections.abc import Sequence

import numpy as np

from knowsweep.graphs.linking.mentions import Mention, to_mentions
from knowsweep.io.artefacts import Item
from knowsweep.io.words import COMMONEST_FUNCTION_WORDS, stems
from knowsweep.models.embedding import unit
from knowsweep.settings import Config
from knowsweep_fusion.artefacts import itemwise
from knowsweep_fusion.graph.concepts import Mentions, as_item, mentions_of
from knowsweep_fusion.sentences import embedded

_ABBREVIATION = re.compile(r"\b([A-Z]{2,6})s?\b")
_DEFINITION = re.compile(rf" ?\({_ABBREVIATION.pattern}\)")
_SCORES_IN_A_PASS = 30_000_000


@itemwise
def similar_links(_: object, spec: Config, links: Item, *vectors: Item) -> Item:
    """`vectors` are the parts that hold the graph's names, and then those of the questions."""
    contents, parts = spec["questions"], spec["name_parts"]
    found = list(map(with_abbreviations, contents, mentions_of(links), strict=True))
    names = unit(np.concatenate([each.arrays["vectors"] for each in vectors[:parts]]))
    # Without it, any two vectors of an encoder that was not trained on sentences are alike.
    centre = names.mean(0)
    names = unit(names - centre)
    unlinked = [
        (mentions, text, vector)
        for content, question, own in zip(contents, embedded(vectors[parts:]), found, strict=True)
        for mentions, text, vector in zip(own[1:], content[1:], question.options, strict=True)
        if not mentions
    ]
    size = max(1, _SCORES_IN_A_PASS // len(names))
    for part in (unlinked[start : start + size] for start in range(0, len(unlinked), size)):
        cosines = unit(np.stack([vector for *_, vector in part]) - centre) @ names.T
        for (mentions, text, _), row in zip(part, cosines, strict=True):
            if row.max() >= spec["threshold"]:
                mentions.append(Mention(0, len(text), int(row.argmax())))
    return as_item(found)


def with_abbreviations(content: Sequence[str], found: Mentions) -> Mentions:
    """An abbreviation takes the concept of a mention in the same question, which defines or spells it.

    A definition such as "pulmonary embolism (PE)" also overrules the graph's own alias.
    """
    spelt, defined = dict[str, int](), dict[str, int]()
    for text, mentions in zip(content, found, strict=True):
        for each in mentions:
            words = [
                word for word in stems(text[each.start : each.end]) if word not in COMMONEST_FUNCTION_WORDS
            ]
            spelt.setdefault(initials := "".join(word[0] for word in words).upper(), each.concept)
            if (short := _DEFINITION.match(text, each.end)) and initials[:1] == short[1][0]:
                defined[short[1]] = each.concept
    linked = []
    for text, mentions in zip(content, found, strict=True):
        concepts = {(each.start, each.end): each.concept for each in mentions}
        for short in _ABBREVIATION.finditer(text):
            is_free = not any(start < short.end() and short.start() < end for start, end in concepts)
            if short[1] in defined and (is_free or short.span() in concepts):
                concepts[short.span()] = defined[short[1]]
            elif is_free and len(short[1]) > 2 and short[1] in spelt:
                concepts[short.span()] = spelt[short[1]]
        linked.append(to_mentions(text, dict(sorted(concepts.items()))))
    return linked

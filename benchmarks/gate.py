"""The privacy gate on its own, and how much medicine it lets through.

A medical term is defined twice, by sources that the gate does not use: as a mention of a concept of the
disease graph, and as one of the phrases that MetaMap found and MedQA ships.
"""

import argparse
import json
import re
from collections import Counter
from pathlib import Path

from knowsweep.graphs.linking.aliases import AliasLinker
from knowsweep.graphs.sources import GraphSettings, read_graph
from knowsweep.io.artefacts import ArtefactCache
from knowsweep.io.words import COMMON_WORDS, stems
from knowsweep.models.files import BackboneSettings, find_model
from knowsweep.questions.reader import read_questions
from knowsweep.settings import preset
from knowsweep_distill.keywords import tagging
from knowsweep_distill.keywords.phrases import count_words, phrases
from knowsweep_distill.privacy.gate import WITHHELD, admit
from knowsweep_distill.privacy.screen import screen
from knowsweep_distill.privacy.text import plain
from knowsweep_distill.privacy.vocabulary import Vocabulary, vocabulary_artefact
from knowsweep_distill.settings import SCREEN, KeywordSettings
from knowsweep_distill.teacher.prompt import read_demonstrations, shared_prompt

KEYWORDS = KeywordSettings.parse(preset("keywords", "phrases"))


def load_tagger(dtype="fp32"):
    return tagging.load_tagger(find_model(BackboneSettings(path=SCREEN, dtype=dtype)))


def load_vocabulary(scope="medical"):
    return Vocabulary.from_item(ArtefactCache()[vocabulary_artefact(scope)])


def payloads(contents, vocabulary, tagger=None, **changes):
    settings, contents = KEYWORDS.model_copy(update=changes), [list(map(plain, each)) for each in contents]
    for at in range(0, len(contents), 64):
        batch = contents[at : at + 64]
        flagged = screen(tagger, batch, vocabulary) if tagger else [[[]] * len(each) for each in batch]
        for content, spans in zip(batch, flagged, strict=True):
            yield admit(content, phrases(content[:1])[0], spans, settings, vocabulary)


def shipped_prompt(name, max_tokens):
    written = read_demonstrations(name)
    unscreened = [[[]] * len(each) for each in written.contents()]
    return shared_prompt(written, unscreened, KEYWORDS, load_vocabulary(name), max_tokens)


def spaced(text):
    return f" {' '.join(stems(plain(text)))} "


def count_passes(questions, sent, link, metamap):
    """Of each kind, how many there are, and those that did not pass whole."""
    counts, lost = Counter(), {}

    def count(kind, text, passed):
        counts[kind] += 1
        lost.setdefault(kind, []).extend([] if passed else [text])

    for question, payload, found in zip(questions, sent, metamap, strict=True):
        keywords = "|".join(map(spaced, payload.keywords))
        for text, shown, mentions in zip(
            question.content, [keywords, *map(spaced, payload.options)], link(question.content), strict=True
        ):
            # A term that is mentioned twice must be sent twice.
            for term, times in Counter(spaced(text[each.start : each.end]) for each in mentions).items():
                for time in range(times):
                    count("graph terms", term, len(re.findall(f"(?={re.escape(term)})", shown)) > time)
        for phrase in found:
            words = [word for word in plain(phrase).split() if word not in COMMON_WORDS]
            if words and not re.search(r"\d|year|\bold\b", phrase):
                count("MetaMap phrases", phrase, all(spaced(word) in keywords for word in words))
        for option, shown in zip(question.options, payload.options, strict=True):
            count("options", option, WITHHELD not in shown and spaced(option) == spaced(shown))
    return counts, lost


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("questions", type=Path, help="a file of MedQA with metamap_phrases")
    parser.add_argument("graph", help="the folder of the disease graph")
    parser.add_argument("--limit", type=int)
    parser.add_argument("--dtype", default="fp32")
    parser.add_argument("--verbose", action="store_true")
    given = parser.parse_args()
    questions = read_questions(given.questions)[: given.limit]
    rows = given.questions.read_text("utf-8").splitlines()[: given.limit]
    sent = list(payloads([each.content for each in questions], load_vocabulary(), load_tagger(given.dtype)))
    link = AliasLinker(read_graph(GraphSettings(name="ddb", format="ddb", path=given.graph)))
    counts, lost = count_passes(questions, sent, link, [json.loads(row)["metamap_phrases"] for row in rows])
    for kind, count in counts.items():
        print(f"{kind}: {count - len(lost[kind])} of {count} pass whole, {1 - len(lost[kind]) / count:.1%}")
        if given.verbose:
            print(Counter(lost[kind]).most_common(150))
    words = count_words([word for each in sent for word in each.keywords])
    print(f"privacy budget: {words / count_words([each.text for each in questions]):.1%}")
    if given.verbose:
        print(
            *(f"{each.text}\n{payload.query}" for each, payload in zip(questions[:8], sent, strict=False)),
            sep="\n\n",
        )

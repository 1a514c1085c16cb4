"""Plants identifiers in real questions, and counts those that pass the gate, with the screen and without.

Values come from Faker, which the screen does not use. An identifier passes if any one of its words, other
than those that the question or the planted sentence has anyway, is in the payload.
"""

import argparse
import random
import re
from collections import Counter
from pathlib import Path

from faker import Faker

from knowsweep.settings import preset
from knowsweep.toolkit.choice.reader import read_questions
from knowsweep.toolkit.graphs.sources import GraphSettings, read_graph
from knowsweep.toolkit.linking.aliases import AliasLinker
from knowsweep.toolkit.model_files import BackboneSettings, find_model
from knowsweep.toolkit.pretrained import Pretrained
from knowsweep_distill.keywords import count_words, phrases
from knowsweep_distill.privacy.gate import admit
from knowsweep_distill.privacy.screen import screen
from knowsweep_distill.settings import SCREEN, KeywordSettings
from tests.benchmarks.identifier_forms import FORMS

LOCALES = ["en_US", "en_GB", "en_IN", "en_IE", "en_NZ", "es_MX", "de_DE", "fr_FR", "it_IT", "pl_PL", "tr_TR"]
LOCALES += ["sv_SE", "nl_NL", "pt_BR", "id_ID", "yo_NG"]
KEYWORDS = KeywordSettings.parse(preset("keywords", "phrases"))
# Words that say what kind of thing follows, and nothing about whose it is.
GENERIC = "a and of the at dot street st road rd avenue ave apt suite box po com org net www http https x ext"


def words(text):
    return set(re.findall(r"[^\W_]+", text.casefold()))


def planted(questions, forms, kinds, seed):
    """Each question with identifiers of these kinds, and each one's kind, form and telling words."""
    draw, fakers = random.Random(seed), [Faker(locale) for locale in LOCALES]
    for faker in fakers:
        faker.seed_instance(seed)
    for question in questions:
        sentences, options, secrets = (
            re.split(r"(?<=[a-z]\.) (?=[A-Z])", question.text),
            list(question.options),
            [],
        )
        for kind in kinds(draw):
            while True:
                frame, make = draw.choice(forms[kind])
                value = str(make(draw.choice(fakers), fakers[0]))
                if telling := words(value) - words(" ".join([*sentences, *options, frame, GENERIC])):
                    break
            if frame.startswith("option:"):
                options.append(frame.removeprefix("option:").format(value))
            else:
                sentences.insert(draw.randrange(len(sentences)), frame.format(value))
            secrets.append((kind, frame.format(value), telling))
        yield [" ".join(sentences), *options], secrets


def screened(tagger, contents):
    return [each for at in range(0, len(contents), 64) for each in screen(tagger, contents[at : at + 64])]


def payloads(contents, flagged):
    keywords = phrases([content[0] for content in contents])
    return [admit(*each, KEYWORDS) for each in zip(contents, keywords, flagged, strict=True)]


def passing(cases, flagged):
    sent = payloads([content for content, _ in cases], flagged)
    return [
        (kind, text, leaked)
        for (_, secrets), payload in zip(cases, sent, strict=True)
        for kind, text, telling in secrets
        if (leaked := telling & words(" ".join(payload.keywords + payload.options)))
    ]


def report_leaks(tagger, cases, verbose):
    contents = [content for content, _ in cases]
    counts = Counter(kind for _, secrets in cases for kind, _, _ in secrets)
    leaks = passing(cases, screened(tagger, contents))
    bare = Counter(kind for kind, _, _ in passing(cases, [[[]] * len(each) for each in contents]))
    for kind, count in counts.items():
        passed = sum(kind == each for each, _, _ in leaks)
        print(
            f"{kind:8} planted {count:4}  pass unscreened {bare[kind]:4}  screened {passed:3} "
            f"({passed / count:.2%})"
        )
    print(*(leaks if verbose else ()), sep="\n")


def report_losses(tagger, questions, graph, verbose):
    """On untouched questions. A medical term is a mention of a concept of the graph."""
    contents, link = [each.content for each in questions], AliasLinker(graph)
    flagged, terms, lost = screened(tagger, contents), Counter(), []
    for content, spans in zip(contents, flagged, strict=True):
        for place, (text, mentions, hidden) in enumerate(zip(content, link(content), spans, strict=True)):
            terms[where := "options" if place else "questions"] += len(mentions)
            lost += [
                (where, text[m.start : m.end])
                for m in mentions
                if any(a < m.end and b > m.start for a, b in hidden)
            ]
    for where, count in terms.items():
        print(f"Medical terms lost in {where}: {sum(where == each for each, _ in lost)} of {count}")
    sent = payloads(contents, flagged)
    withheld = sum(each.withheld_words for each in sent)
    print(
        f"Keyword words withheld, real ages included: {withheld} of "
        f"{withheld + sum(count_words(each.keywords) for each in sent)}"
    )
    touched = [bool(each) for spans in flagged for each in spans[1:]]
    print(f"Options touched: {sum(touched)} of {len(touched)}")
    if verbose:
        hidden = [
            text[a:b]
            for content, spans in zip(contents, flagged, strict=True)
            for text, each in zip(content, spans, strict=True)
            for a, b in each
        ]
        print(lost, Counter(each for each in hidden if not each.endswith("-old")).most_common(), sep="\n")


def load_tagger(dtype="fp32"):
    return Pretrained(
        find_model(BackboneSettings(path=SCREEN, dtype=dtype)), "AutoModelForTokenClassification"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("questions", type=Path)
    parser.add_argument("graph", help="the folder of the disease graph")
    parser.add_argument("--forms", nargs="+", choices=FORMS, default=list(FORMS))
    parser.add_argument("--planted", type=int, default=200, help="questions, with seven identifiers each")
    parser.add_argument("--untouched", type=int, default=200)
    parser.add_argument("--dtype", default="fp32")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--verbose", action="store_true")
    given = parser.parse_args()
    tagger, questions = load_tagger(given.dtype), read_questions(given.questions)
    random.Random(given.seed).shuffle(questions)
    for name in given.forms:
        print(f"Forms: {name}")
        others = [kind for kind in FORMS[name] if kind != "name"]
        cases = planted(
            questions[: given.planted],
            FORMS[name],
            lambda draw, others=others: ["name"] * 3 + draw.sample(others, 4),
            given.seed,
        )
        report_leaks(tagger, list(cases), given.verbose)
    if given.untouched:
        graph = read_graph(GraphSettings(name="ddb", format="ddb", path=given.graph))
        report_losses(tagger, questions[-given.untouched :], graph, given.verbose)

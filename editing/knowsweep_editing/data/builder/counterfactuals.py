"""A set like MedCF from a graph: a false tail for each sampled triple, and four kinds of locality probe."""

import random
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, islice, zip_longest

import numpy as np

from knowsweep.errors import InputError
from knowsweep.graphs.graph import Graph
from knowsweep.graphs.names import name_key
from knowsweep.graphs.sources import read_graph
from knowsweep.io.splits import SPLITS, SplitName, cut_of
from knowsweep.io.words import folded
from knowsweep.models.pretrained import Pretrained
from knowsweep_editing.data.builder.nearness import Structure, nearest_texts
from knowsweep_editing.data.builder.settings import BuildSettings, Built, Row
from knowsweep_editing.data.builder.wording import Templates, Wording, word_all
from knowsweep_editing.data.builder.writer import credit

_TRIES = 64  # at a random partner, before all are looked through


@dataclass
class _Case:
    edge: int
    target: str
    probes: dict[str, int] = field(default_factory=dict)  # edges, by the published name of their kind


class _Facts:
    """The graph by names: a model cannot tell apart two nodes that share one."""

    def __init__(self, graph: Graph, seed: int) -> None:
        self.graph, self._random = graph, random.Random(seed)
        first: dict[str, int] = {}
        same = np.array([first.setdefault(name_key(name), node) for node, name in enumerate(graph.names)])
        self.heads = same[graph.edges[:, 0]]
        self.triples = np.stack([self.heads, graph.edges[:, 1], same[graph.edges[:, 2]]], 1).tolist()
        # A subject belongs to one split, as an edit and as a probe, so no prompt can be in two.
        splits = {head: cut_of(folded(graph.names[head])) for head in set(self.heads.tolist())}
        self.edges_of: dict[SplitName, list[int]] = {split: [] for split in SPLITS}
        self._joined: dict[tuple[int, int], set[int]] = defaultdict(set)
        self._by_head: dict[int, list[int]] = defaultdict(list)
        self._by_answer: dict[tuple[SplitName, int, int], list[int]] = defaultdict(list)
        tails: dict[tuple[int, str], set[int]] = defaultdict(set)
        for edge, (head, relation, tail) in enumerate(self.triples):
            self.edges_of[splits[head]].append(edge)
            self._joined[head, relation].add(tail)
            self._joined[tail, relation].add(head)  # many relations are symmetric, and stored one way
            self._by_head[head].append(edge)
            self._by_answer[splits[head], relation, tail].append(edge)
            tails[relation, self._tail_kind(edge)].add(tail)
        self._tails = {key: sorted(each) for key, each in tails.items()}

    def asked(self, edge: int) -> tuple[str, str]:
        head, relation, _ = self.triples[edge]
        return self.graph.names[head], self.graph.relations[relation]

    def answer(self, edge: int) -> str:
        return self.graph.names[int(self.graph.edges[edge, 2])]

    def shuffled(self, split: SplitName) -> dict[tuple[str, str], int]:
        """One edge for each of the split's prompts."""
        edges = self.edges_of[split]
        return {self.asked(edge): edge for edge in dict.fromkeys(self._random.sample(edges, len(edges)))}

    def balanced(self, split: SplitName, count: int) -> list[_Case]:
        """The relations take turns, until one has no more."""
        by_relation = defaultdict(list)
        prompts = list(self.shuffled(split).items())
        for (_, relation), edge in self._random.sample(prompts, len(prompts)):
            by_relation[relation].append(edge)
        queues = [filter(None, (self._case(split, edge) for edge in edges)) for edges in by_relation.values()]
        return list(islice(filter(None, chain.from_iterable(zip_longest(*queues))), count))

    def _case(self, split: SplitName, edge: int) -> _Case | None:
        head, relation, tail = self.triples[edge]
        names, aliases = self.graph.names, self.graph.aliases
        true = {
            folded(text)
            for node in (head, *self._joined[head, relation])
            for text in (names[node], *aliases[node])
        }
        found = [
            next(
                (
                    n
                    for n in self._any_of(self._tails[relation, self._tail_kind(edge)])
                    if folded(names[n]) not in true
                ),
                None,
            ),
            next(
                (
                    e
                    for e in self._any_of(self._by_answer[split, relation, tail])
                    if self.triples[e][0] != head
                ),
                None,
            ),
            next((e for e in self._any_of(self._by_head[head]) if self.triples[e][1] != relation), None),
        ]
        target, same_answer, same_subject = found
        if target is None or same_answer is None or same_subject is None:
            return None
        return _Case(edge, names[target], {"target": same_answer, "mapping": same_subject})

    def _any_of(self, among: list[int]) -> Iterator[int]:
        yield from self._random.choices(among, k=min(_TRIES, len(among)))
        yield from self._random.sample(among, len(among))

    def _tail_kind(self, edge: int) -> str:
        return self.graph.kinds[int(self.graph.edges[edge, 2])]


def counterfactuals(settings: BuildSettings, encoder: Pretrained) -> Built:
    templates, facts = Templates(settings.templates), _Facts(read_graph(settings.graph), settings.seed)
    cases = {split: facts.balanced(split, settings.quota(split)) for split in SPLITS}
    if empty := [split for split in SPLITS if not cases[split]]:
        raise InputError(
            f"The graph {settings.graph.name} is too small for a {empty[0]} split. A case needs a subject "
            "with two relations, and another subject with the same answer."
        )
    structure = Structure(facts.graph.edges, settings.rotate, settings.seed)
    for split, chosen in cases.items():
        edges, own = np.array(facts.edges_of[split]), {facts.asked(case.edge): case.edge for case in chosen}
        others = (pair for pair in facts.shuffled(split).items() if pair[0] not in own)
        pool = own | dict(islice(others, settings.text_pool))
        texts, pooled = [templates.wording(*asked).question for asked in pool], list(pool.values())
        for case, near in zip(chosen, nearest_texts(encoder, texts, len(chosen)), strict=True):
            case.probes["struc"] = structure.nearest(
                case.edge, edges[facts.heads[edges] != facts.heads[case.edge]]
            )
            case.probes["tokenSem"] = pooled[near]

    every, answers = list(chain(*cases.values())), defaultdict(list)
    for case in every:
        answers[facts.asked(case.edge)].append(case.target)
        for edge in (case.edge, *case.probes.values()):
            answers[facts.asked(edge)].append(facts.answer(edge))
    wordings = word_all(settings, templates, answers)
    groups = [facts.asked(case.edge)[1] for case in every]
    unused = sorted(set(facts.graph.relations) - set(groups))
    return Built(
        {split: [_row(facts, wordings, case) for case in chosen] for split, chosen in cases.items()},
        groups,
        f"the graph {settings.graph.name}: {len(facts.graph.ids):,} concepts and {len(facts.triples):,} "
        f"edges",
        [
            "**Every `target_new` is false on purpose**: a tail of the same relation and kind that the "
            "graph does not join to the subject. A graph is incomplete, so some may be true in fact.",
            "Locality probes: another subject with the same answer (`target`), the same subject in another "
            "relation (`mapping`), the nearest triple of another subject by RotatE (`struc`), and the "
            f"nearest question by the embeddings of {encoder.files.name} (`tokenSem`).",
            credit(
                settings,
                sum(each.by_model for each in wordings.values()),
                len(wordings),
                "questions and their rephrases",
            ),
            *([f"Relations without a case: {', '.join(unused)}."] if unused else []),
        ],
    )


def _row(facts: _Facts, wordings: dict[tuple[str, str], Wording], case: _Case) -> Row:
    subject, relation = facts.asked(case.edge)
    own = wordings[subject, relation]
    row = {"prompt": own.question, "target_new": case.target, "subject": subject}
    row |= {"ground_truth": facts.answer(case.edge), "rephrase_prompt": own.rephrase}
    by_model = ["prompt", "rephrase_prompt"] * own.by_model
    for kind, edge in case.probes.items():
        probe = wordings[facts.asked(edge)]
        row |= {
            f"locality_{kind}_prompt": probe.question,
            f"locality_{kind}_ground_truth": facts.answer(edge),
        }
        by_model += [f"locality_{kind}_prompt"] * probe.by_model
    return row | {"relation": relation, "llm_written": " ".join(by_model)}

"""A set like MedCF from a graph: a false tail for each sampled triple, and four kinds of locality probe."""

import random
from collections import defaultdict
from collections.abc import Callable
from itertools import chain, islice, zip_longest
from typing import NamedTuple

import numpy as np

from knowsweep.errors import InputError
from knowsweep.graphs.graph import Graph
from knowsweep.graphs.names import name_key
from knowsweep.graphs.sources import read_graph
from knowsweep.io.splits import SPLITS, SplitName, split_by_hash
from knowsweep.io.words import folded
from knowsweep.models.files import find_model
from knowsweep.models.pretrained import Pretrained
from knowsweep_editing.data.builder.neighbours import RotatE, nearest_texts
from knowsweep_editing.data.builder.questions import QuestionPair, Templates, write_questions
from knowsweep_editing.data.builder.settings import Benchmark, BuildSettings, Row
from knowsweep_editing.data.builder.teacher import authorship_note
from knowsweep_editing.data.builder.use_questions import Fact, use_fields, with_fields
from knowsweep_editing.data.subjects import find_subject

_TRIES = 64  # random draws, before all candidates are looked through


class _Case(NamedTuple):
    edge: int
    target: str
    target_node: int
    probes: dict[str, int]  # edges, by the published name of their kind


class _TripleSampler:
    """Draws cases from a graph. Nodes that share a name count as one, as a model cannot tell them apart."""

    def __init__(self, graph: Graph, seed: int) -> None:
        self.graph, self._random = graph, random.Random(seed)
        first: dict[str, int] = {}
        same = np.array([first.setdefault(name_key(name), node) for node, name in enumerate(graph.names)])
        self.heads = same[graph.edges[:, 0]]
        self.triples = np.stack([self.heads, graph.edges[:, 1], same[graph.edges[:, 2]]], 1).tolist()
        # A subject belongs to one split, as an edit and as a probe, so no prompt can be in two.
        splits = {head: split_by_hash(folded(graph.names[head])) for head in set(self.heads.tolist())}
        self.edges_of: dict[SplitName, list[int]] = {split: [] for split in SPLITS}
        self._joined: dict[tuple[int, int], set[int]] = defaultdict(set)
        self._by_head: dict[int, list[int]] = defaultdict(list)
        self._by_answer: dict[tuple[SplitName, int, int], list[int]] = defaultdict(list)
        self._tail_kinds = [graph.kinds[tail] for tail in graph.edges[:, 2].tolist()]
        tails: dict[tuple[int, str], set[int]] = defaultdict(set)
        for edge, (head, relation, tail) in enumerate(self.triples):
            self.edges_of[splits[head]].append(edge)
            self._joined[head, relation].add(tail)
            self._joined[tail, relation].add(head)  # many relations are symmetric, and stored one way
            self._by_head[head].append(edge)
            self._by_answer[splits[head], relation, tail].append(edge)
            tails[relation, self._tail_kinds[edge]].add(tail)
        self._tails = {key: sorted(each) for key, each in tails.items()}

    def query(self, edge: int) -> tuple[str, str]:
        head, relation, _ = self.triples[edge]
        return self.graph.names[head], self.graph.relations[relation]

    def answer(self, edge: int) -> str:
        return self.graph.names[int(self.graph.edges[edge, 2])]

    def wrong(self, case: _Case) -> list[str]:
        """Return the true answer, which the edit makes wrong, and up to two others of its kind."""
        tails = self._tails[self.triples[case.edge][1], self._tail_kinds[case.edge]]
        drawn = (self.graph.names[node] for node in self._random.sample(tails, min(4, len(tails))))
        distinct = {folded(name): name for name in (case.target, self.answer(case.edge), *drawn)}
        return list(distinct.values())[1:4]

    def onward(self, case: _Case) -> tuple[str, list[str]] | None:
        """Draw a relation of the new answer, with every name of all that it leads to."""
        if not (edges := self._by_head.get(case.target_node)):
            return None
        relation, graph = self.triples[self._random.choice(edges)][1], self.graph
        tails = [int(graph.edges[edge, 2]) for edge in edges if self.triples[edge][1] == relation]
        return graph.relations[relation], [
            name for node in tails for name in (graph.names[node], *graph.aliases[node])
        ]

    def shuffled(self, split: SplitName) -> dict[tuple[str, str], int]:
        """Pick one edge for each of the split's (subject, relation) queries."""
        edges = self.edges_of[split]
        return {self.query(edge): edge for edge in self._random.sample(edges, len(edges))}

    def balanced(self, split: SplitName, count: int) -> list[_Case]:
        """Draw up to `count` cases. The relations take turns for as long as they have any left."""
        by_relation = defaultdict(list)
        prompts = list(self.shuffled(split).items())
        for (_, relation), edge in self._random.sample(prompts, len(prompts)):
            by_relation[relation].append(edge)
        queues = [filter(None, (self._case(split, edge) for edge in edges)) for edges in by_relation.values()]
        return list(islice(filter(None, chain.from_iterable(zip_longest(*queues))), count))

    def _case(self, split: SplitName, edge: int) -> _Case | None:
        head, relation, tail = self.triples[edge]
        names, aliases = self.graph.names, self.graph.aliases
        joined = (head, *self._joined[head, relation])
        true = {folded(text) for node in joined for text in (names[node], *aliases[node])}
        tails = self._tails[relation, self._tail_kinds[edge]]
        target = self._draw(tails, lambda node: folded(names[node]) not in true)
        same_answer = self._draw(self._by_answer[split, relation, tail], lambda e: self.triples[e][0] != head)
        same_subject = self._draw(self._by_head[head], lambda e: self.triples[e][1] != relation)
        if target is None or same_answer is None or same_subject is None:
            return None
        return _Case(edge, names[target], target, {"target": same_answer, "mapping": same_subject})

    def _draw(self, among: list[int], fits: Callable[[int], bool]) -> int | None:
        found = next(filter(fits, self._random.choices(among, k=min(_TRIES, len(among)))), None)
        return next(filter(fits, self._random.sample(among, len(among))), None) if found is None else found


def build_benchmark(settings: BuildSettings) -> Benchmark:
    encoder = Pretrained(find_model(settings.backbone))
    templates, graph = Templates(settings.templates), read_graph(settings.graph)
    sampler = _TripleSampler(graph, settings.seed)
    cases = {split: sampler.balanced(split, settings.quota(split)) for split in SPLITS}
    if empty := [split for split in SPLITS if not cases[split]]:
        raise InputError(
            f"The graph {settings.graph.name} is too small for a {empty[0]} split. A case needs a subject "
            "with two relations, and another subject with the same answer."
        )
    rotate = RotatE(graph.edges, settings.rotate, settings.seed)
    for split, chosen in cases.items():
        edges = np.array(sampler.edges_of[split])
        own = {sampler.query(case.edge): case.edge for case in chosen}
        others = (pair for pair in sampler.shuffled(split).items() if pair[0] not in own)
        pool = own | dict(islice(others, settings.text_pool))
        texts, pooled = [templates.fill(*query).question for query in pool], list(pool.values())
        for case, near in zip(chosen, nearest_texts(encoder, texts, len(chosen)), strict=True):
            of_other_subjects = edges[sampler.heads[edges] != sampler.heads[case.edge]]
            case.probes.update(struc=rotate.nearest(case.edge, of_other_subjects), tokenSem=pooled[near])

    every, answers = list(chain(*cases.values())), defaultdict(list)
    for case in every:
        answers[sampler.query(case.edge)].append(case.target)
        for edge in (case.edge, *case.probes.values()):
            answers[sampler.query(edge)].append(sampler.answer(edge))
    pairs = write_questions(settings, templates, answers)
    queries = [sampler.query(case.edge) for case in every]
    facts = [
        Fact(pairs[query].question, query[0], case.target, sampler.wrong(case))
        for case, query in zip(every, queries, strict=True)
    ]
    rows = (
        with_fields(
            with_fields(_row(sampler, pairs, case), use), _second_hop(sampler, templates, pairs, case)
        )
        for case, use in zip(every, use_fields(settings, facts), strict=True)
    )
    groups = [relation for _, relation in queries]
    unused = sorted(set(graph.relations) - set(groups))
    by_model = sum(each.by_model for each in pairs.values())
    return Benchmark(
        {split: list(islice(rows, len(chosen))) for split, chosen in cases.items()},
        groups,
        f"the graph {settings.graph.name}: {len(graph.ids):,} concepts and {len(graph.edges):,} edges",
        [
            "**Every `target_new` is false on purpose**: a tail of the same relation and kind that the "
            "graph does not join to the subject. A graph is incomplete, so some may be true in fact.",
            "Locality probes: another subject with the same answer (`target`), the same subject in another "
            "relation (`mapping`), the nearest triple of another subject by RotatE (`struc`), and the "
            f"nearest question by the embeddings of {encoder.files.name} (`tokenSem`).",
            "Use probes: yes, no, multiple choice, the reverse and negated questions, another relation, and "
            "a second hop from the new answer. `template_written` lists those from templates.",
            authorship_note(settings, by_model, len(pairs), "questions and their rephrases"),
            *([f"Relations without a case: {', '.join(unused)}."] if unused else []),
        ],
    )


def _second_hop(
    sampler: _TripleSampler, templates: Templates, pairs: dict[tuple[str, str], QuestionPair], case: _Case
) -> Row:
    if not (onward := sampler.onward(case)):
        return {}
    first, second = pairs[sampler.query(case.edge)].question, templates.fill("X", onward[0]).question
    prompt = f"{first} Call the answer X. {second}"
    if not (answers := [each for each in onward[1] if not find_subject(prompt, each)]):
        return {}
    return {
        "use_multi_hop_prompt": prompt,
        "use_multi_hop_answer": answers,
        "template_written": "use_multi_hop_prompt",
    }


def _row(sampler: _TripleSampler, pairs: dict[tuple[str, str], QuestionPair], case: _Case) -> Row:
    subject, relation = sampler.query(case.edge)
    own = pairs[subject, relation]
    row: Row = {"prompt": own.question, "target_new": case.target, "subject": subject}
    row |= {"ground_truth": sampler.answer(case.edge), "rephrase_prompt": own.rephrase}
    by_model = ["prompt", "rephrase_prompt"] * own.by_model
    for kind, edge in case.probes.items():
        probe = pairs[sampler.query(edge)]
        row[f"locality_{kind}_prompt"] = probe.question
        row[f"locality_{kind}_ground_truth"] = sampler.answer(edge)
        by_model += [f"locality_{kind}_prompt"] * probe.by_model
    row["use_other_relation_prompt"] = row["locality_mapping_prompt"]
    return row | {"relation": relation, "llm_written": " ".join(by_model)}

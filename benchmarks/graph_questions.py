"""Writes questions that only a graph can answer, as train, valid and test files.

Each asks for the tail of one edge. Its wrong options are tails of other edges of that relation, so being a
common answer says nothing, and none is a neighbour of the head. No pair of nodes is in two splits.
"""

import argparse
import csv
import random
from pathlib import Path

from knowsweep.graphs.sources import GraphSettings, read_graph

TEMPLATES = {
    "may_cause": "Which of these can result from {}?",
    "may_treat": "Which of these can be treated with {}?",
    "belongs_to_the_category_of": "Under which heading does {} belong?",
}


def write_questions(graph, templates, sizes, folder):
    draw = random.Random(0)
    edges = graph.edges.tolist()
    joined = {frozenset(edge[::2]) for edge in edges}
    asked = {frozenset(edge[::2]): edge for edge in edges if graph.relations[edge[1]] in templates}
    asked = draw.sample(list(asked.values()), sum(sizes.values()))
    tails = {
        kind: [tail for _, other, tail in asked if other == kind] for kind in {edge[1] for edge in asked}
    }
    folder.mkdir(parents=True, exist_ok=True)
    for split, size in sizes.items():
        with (folder / f"{split}.csv").open("w", newline="") as stream:
            table = csv.writer(stream)
            table.writerow(["question", *"ABCD", "answer"])
            for head, relation, tail in [asked.pop() for _ in range(size)]:
                options = [tail]
                while len(options) < 4:
                    other = draw.choice(tails[relation])
                    if other not in (head, *options) and frozenset((head, other)) not in joined:
                        options.append(other)
                draw.shuffle(options)
                question = templates[graph.relations[relation]].format(graph.names[head])
                table.writerow(
                    [question, *(graph.names[each] for each in options), "ABCD"[options.index(tail)]]
                )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graph", help="the folder of the disease graph")
    parser.add_argument("out", type=Path)
    given = parser.parse_args()
    graph = read_graph(GraphSettings(name="ddb", format="ddb", path=given.graph))
    write_questions(graph, TEMPLATES, {"train": 6000, "valid": 500, "test": 1000}, given.out)

"""The time and peak memory of `knowsweep fuse` on synthetic UMLS files, with vectors of the paper's width."""

import argparse
import csv
import os
import resource
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from transformers import AutoConfig, AutoModel, AutoTokenizer

from tests.commands import BIN

TOKENIZER = "sentence-transformers/all-MiniLM-L6-v2"


def write_inputs(folder, nodes, edges):
    random, tokenizer = np.random.default_rng(0), AutoTokenizer.from_pretrained(TOKENIZER)
    words = np.array(
        sorted(word for word in tokenizer.get_vocab() if word.isalpha() and word.isascii() and len(word) > 4)
    )
    names = [
        [" ".join(pair) for pair in each]
        for each in words[random.integers(len(words), size=(nodes, 3, 2))].tolist()
    ]
    with (folder / "MRCONSO.RRF").open("w") as stream:
        for node, aliases in enumerate(names):
            stream.writelines(f"C{node:07}|ENG|P|L|PF|S|Y|A||||MSH|MH|D|{name}|0|N||\n" for name in aliases)
    # Every node has an edge, and a few have thousands.
    ends = zip(
        np.arange(edges) % nodes,
        (nodes * random.random(edges) ** 3).astype(int),
        random.integers(98, size=edges),
        strict=True,
    )
    with (folder / "MRREL.RRF").open("w") as stream:
        stream.writelines(
            f"C{first:07}|A|AUI|RO|C{second:07}|A|AUI|r{kind}|R||MSH|MSH|||N||\n"
            for first, second, kind in ends
        )
    with (folder / "questions.csv").open("w", newline="") as stream:
        table = csv.writer(stream)
        table.writerow(["question", *"ABCD", "answer"])
        for drawn in random.integers(nodes, size=(500, 10)):
            table.writerow(
                [
                    " and ".join(names[each][1] for each in drawn[4:]),
                    *(names[each][0] for each in drawn[:4]),
                    "A",
                ]
            )
    config = AutoConfig.for_model("bert", num_hidden_layers=1, intermediate_size=64)
    AutoModel.from_config(config).save_pretrained(folder / "encoder")
    tokenizer.save_pretrained(folder / "encoder")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=298_000)
    parser.add_argument("--edges", type=int, default=1_200_000)
    parser.add_argument("--steps", type=int, default=10)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        write_inputs(folder := Path(name), given.nodes, given.edges)
        paths = [
            f"graph.path={folder}",
            f"dataset.path={folder}/questions.csv",
            f"backbone.path={folder}/encoder",
        ]
        sizes = [f"graph_encoder.steps={given.steps}", "graph_encoder.ranked_edges=100", "training.epochs=1"]
        command = [
            BIN / "knowsweep",
            "fuse",
            "graph=umls",
            "fusion=cma",
            "linker=alias",
            "fusion.neighbours=10",
            *paths,
            *sizes,
            f"out={folder}/out",
        ]
        environment, start = os.environ | {"KNOWSWEEP_CACHE": f"{folder}/cache"}, time.monotonic()
        with subprocess.Popen(
            [*command, "wandb.mode=disabled"], env=environment, stderr=subprocess.PIPE, text=True
        ) as run:
            for line in run.stderr:
                print(f"{time.monotonic() - start:5.0f} s  {line}", end="", flush=True)
    print(
        f"exit code {run.returncode}, peak "
        f"{resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9:.2f} GB"
    )

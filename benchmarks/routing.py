"""What the scoped editor's routing adds to an answer: `python -m benchmarks.routing MEDCF`.

The stored edits join MedCF's questions with its subjects. Their updates are copies of one real edit's, since
neither routing nor the time that an update takes depends on its values.
"""

import random
import sys
import time
from pathlib import Path
from statistics import fmean

from knowsweep.models.generation import Generation
from knowsweep_editing.data.cases import Prompt, Request
from knowsweep_editing.data.reader import read_cases
from knowsweep_editing.editors.common.memory import MemoryEntry
from knowsweep_editing.evaluation.decoding import generate
from tests.harness import Experiment

QUERIES, ANSWER_TOKENS = 24, (5, 20)


def timed(work, *arguments):
    start = time.perf_counter()
    return work(*arguments), time.perf_counter() - start


def main(folder):
    dataset = {"name": "medcf", "path": folder, "limit": 1}
    experiment = Experiment("HuggingFaceTB/SmolLM2-135M", "scoped", dataset=dataset, covariance_tokens=0)
    (store,), context = experiment.edits(), experiment.context
    shared = [experiment.items[need.key] for need in experiment.shard.shared]
    cases = read_cases(folder / "train.json")
    subjects = sorted({case.request.prompt.subject for case in cases})
    forms = [
        [p.prompt.text.replace(case.request.prompt.subject, "{}") for p in case.probes[:2]] for case in cases
    ]
    forms = sorted({tuple(form) for form in forms if forms.count(form) > 20})
    asked = random.Random(0).sample([(form, subject) for form in forms for subject in subjects], 10_000)
    encoder = experiment.shard.editor.sentence_encoder(context, shared[0].facts["encoder"])

    for size in (100, 10_000):
        new = asked[len(store.requests) - 1 : size]
        prompts = [Prompt(text=form[0].format(subject), subject=subject) for form, subject in new]
        for prompt, sentence in zip(prompts, encoder.encode([each.text for each in prompts]), strict=True):
            store.take(
                shared, Request(prompt=prompt, target="x"), MemoryEntry(store.entries[0] | sentence.tensors())
            )
        rephrases = [Prompt(text=form[1].format(subject)) for form, subject in asked[:size]]
        sampled = random.Random(1).sample(range(size), min(size, 500))
        found = fmean(store.route(rephrases[index]) == index + 1 for index in sampled)
        print(f"{size} edits: {100 * found:.1f}% of {len(sampled)} rephrases reach their own edit")
        for tokens in ANSWER_TOKENS:
            rows = []
            for index in sampled[:QUERIES]:
                ids = context.encoder.encode(rephrases[index].text).prompt
                _, plain = timed(generate, context.backbone, [Generation(ids, None, tokens)])
                applied, routing = timed(store.intervention, rephrases[index])
                _, edited = timed(generate, context.backbone, [Generation(ids, applied, tokens)])
                rows.append((plain, routing, edited))
            plain, routing, edited = (1000 * fmean(column) for column in zip(*rows, strict=True))
            print(
                f"  {tokens} tokens: unedited {plain:.0f} ms, routing {routing:.1f} ms "
                f"(+{routing / plain:.1%}), "
                f"routing and the edit {routing + edited:.0f} ms ({(routing + edited) / plain - 1:+.1%})"
            )


if __name__ == "__main__":
    main(Path(sys.argv[1]))

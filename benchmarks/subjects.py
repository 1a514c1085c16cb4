"""How well subjects are guessed, on edit prompts whose subject is known, beside surprisal alone."""

import re
from statistics import fmean

from benchmarks import common
from knowsweep_editing.data.encoding import Encoder
from knowsweep_editing.data.subjects import after_instruction, locate_subject
from knowsweep_editing.tracing.subjects import most_surprising_words, surprisals


def surprisal_alone(prompt, start, row, surprisal):
    words = [match.span() for match in re.compile(r"[^\s?]+").finditer(prompt, start)][0 if start else 1 :]
    runs = [(words[i][0], last[1]) for i in range(len(words)) for last in words[i : i + 4]]
    mean = fmean(surprisal[1:])
    return max(reversed(runs), key=lambda run: sum(surprisal[token] - mean for token in row.tokens_in(run)))


def main():
    experiment = common.experiment(common.parser(__doc__, cases=200).parse_args(), "none")
    text = experiment.shard.setup.text
    prompts = [case.request.prompt for case in experiment.cases]
    rows = [Encoder(experiment.backbone.tokenizer, text).encode(prompt.text) for prompt in prompts]
    measured = surprisals(experiment.backbone, rows)
    for rule in (surprisal_alone, most_surprising_words):
        overlaps = []
        for prompt, row, surprisal in zip(prompts, rows, measured, strict=True):
            known = set(row.tokens_in(locate_subject(prompt, None, text.instruction)[0]))
            guess = set(
                row.tokens_in(
                    rule(prompt.text, after_instruction(prompt.text, text.instruction), row, surprisal)
                )
            )
            overlaps.append(2 * len(known & guess) / (len(known) + len(guess)))
        print(
            f"{rule.__name__}: token F1 {fmean(overlaps):.2f}, exact {fmean(f1 == 1 for f1 in overlaps):.0%}"
        )


if __name__ == "__main__":
    main()

"""What the path model reads of an option apart from the graph."""

from collections.abc import Sequence

import numpy as np

from knowsweep.io.artefacts import Item
from knowsweep.io.words import stems
from knowsweep.settings import Config
from knowsweep_fusion.artefacts import itemwise
from knowsweep_fusion.paths.datastore import Datastore
from knowsweep_fusion.sentences import embedded

# Each with a factor that brings its spread among a question's options near one, for one learning rate.
FEATURES = {
    "length": 3,
    "words in the question": 5,
    "words in other options": 15,
    "likeness to other options": 15,
    "likeness to the neighbours' answers": 60,
    "likeness to the neighbours' options": 10,
}
VOTES = 2  # the last so many


@itemwise
def option_features(_: object, spec: Config, *needs: Item) -> Item:
    """`needs` are the datastore and the questions' vectors. Without them, three features are zero."""
    contents = spec["questions"]
    features = np.zeros((sum(len(each) - 1 for each in contents), len(FEATURES)), np.float32)
    features[:, :3] = [row for text, *options in contents for row in _surface(text, options)]
    if needs:
        questions, texts = embedded(needs[1:]), [each[0] for each in contents]
        features[:, 3] = np.concatenate([each.options @ each.options.mean(0) for each in questions])
        votes = Datastore(needs[0]).votes(texts, questions, spec["nearest"], spec["are_stored"])
        features[:, -VOTES:] = np.concatenate(list(votes))
    return Item({}, {"features": features * np.array([*FEATURES.values()], np.float32)})


def _surface(text: str, options: Sequence[str]) -> list[list[float]]:
    asked, words = set(stems(text)), [set(stems(option)) for option in options]
    return [
        [
            np.log1p(len(option)),
            len(own & asked) / max(1, len(own)),
            sum(len(own & other) / max(1, len(own | other)) for other in words if other is not own)
            / len(words),
        ]
        for option, own in zip(options, words, strict=True)
    ]

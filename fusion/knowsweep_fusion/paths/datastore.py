"""The training questions as a datastore, in which the nearest ones vote on a new question's options."""

import zlib
from collections.abc import Iterator, Sequence
from itertools import batched

import numpy as np
from scipy.sparse import csr_array, diags_array

from knowsweep.io.artefacts import Item
from knowsweep.io.words import stems
from knowsweep.models.embedding import unit
from knowsweep.settings import Config
from knowsweep_fusion.artefacts import itemwise
from knowsweep_fusion.sentences import Embedded, embedded

WORD_BUCKETS = 2**17
_VECTOR_WEIGHT = 0.3  # of two questions' cosine by the encoder, beside that by TF-IDF
_SHARPNESS = 3  # the power of a similarity, between questions and between options
_QUESTIONS_IN_A_PASS = 256


def hashed_words(texts: Sequence[str]) -> csr_array:
    """Marks the words of each text, [texts, buckets]."""
    rows = [sorted({zlib.crc32(each.encode()) % WORD_BUCKETS for each in stems(text)}) for text in texts]
    starts = np.cumsum([0, *map(len, rows)])
    columns = np.array([each for row in rows for each in row], np.int32)
    return csr_array((np.ones(len(columns), np.float32), columns, starts), shape=(len(rows), WORD_BUCKETS))


@itemwise
def datastore(_: object, spec: Config, *vectors: Item) -> Item:
    questions, words = embedded(vectors)[: len(spec["texts"])], hashed_words(spec["texts"])
    counts = [len(each.options) for each in questions]
    # They sum to zero, so an option gains nothing from merely being offered.
    votes = [np.eye(count)[answer] - 1 / count for count, answer in zip(counts, spec["answers"], strict=True)]
    arrays = {
        "words": words.indices,
        "word_starts": words.indptr,
        "questions": np.stack([each.sentences.mean(0) for each in questions]),
        "options": np.concatenate([each.options for each in questions]),
        "option_starts": np.cumsum([0, *counts]),
        "votes": np.concatenate(votes).astype(np.float32),
    }
    return Item({}, arrays)


class Datastore:
    def __init__(self, stored: Item) -> None:
        self._arrays = arrays = stored.arrays
        count, marks = len(arrays["questions"]), np.ones(len(arrays["words"]), np.float32)
        words = csr_array((marks, arrays["words"], arrays["word_starts"]), shape=(count, WORD_BUCKETS))
        self._idf = diags_array(np.log((1 + count) / (1 + words.sum(0)), dtype=np.float32))
        self._centre = arrays["questions"].mean(0)
        self._words, self._vectors = self._tf_idf(words).T.tocsr(), unit(arrays["questions"] - self._centre)

    def votes(
        self, texts: Sequence[str], questions: Sequence[Embedded], nearest: int, are_stored: bool
    ) -> Iterator[np.ndarray]:
        """Gives each option's likeness to the neighbours' answers and to all their options, [options, 2].

        If the questions `are_stored`, in the same order, none is its own neighbour.
        """
        starts = self._arrays["option_starts"]
        for places in batched(range(len(texts)), _QUESTIONS_IN_A_PASS, strict=False):
            words = self._tf_idf(hashed_words([texts[place] for place in places]))
            vectors = unit(np.stack([questions[place].sentences.mean(0) for place in places]) - self._centre)
            similar = (words @ self._words).toarray() + _VECTOR_WEIGHT * vectors @ self._vectors.T
            for place, row in zip(places, similar, strict=True):
                row[place : place + are_stored] = 0
                near = np.argpartition(-row, min(nearest, len(row)) - 1)[:nearest]
                weights = row[near].clip(0) ** _SHARPNESS
                offered = np.concatenate([np.arange(starts[each], starts[each + 1]) for each in near])
                weights = np.repeat(weights / (weights.sum() or 1), starts[near + 1] - starts[near])
                alike = (questions[place].options @ self._arrays["options"][offered].T).clip(0) ** _SHARPNESS
                yield alike @ np.stack([weights * self._arrays["votes"][offered], weights], 1)

    def _tf_idf(self, words: csr_array) -> csr_array:
        weighted = words @ self._idf
        return csr_array(diags_array(1 / np.sqrt((weighted**2).sum(1)).clip(1e-9)) @ weighted)

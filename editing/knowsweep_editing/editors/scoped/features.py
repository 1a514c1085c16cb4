"""How alike an input and an edit's prompt are, in the subject and in the rest, which holds the relation.

Every feature is a similarity, and none says what either text is about, so a scope cannot memorise templates.
A stored scope depends on their order and meaning: change them only with the saved edit's format.
"""

import math

import numpy as np

from knowsweep.io.words import Span
from knowsweep_editing.data.subjects import find_subject
from knowsweep_editing.editors.common.sentences import Lexicon, Sentence, unit


def similarity_features(edit: Sentence, subject: str | None, given: Sentence) -> np.ndarray:
    in_edit = _inside(edit, find_subject(edit.text, subject, inside_words=True) if subject else None)
    in_given = _inside(given, found := find_subject(given.text, subject) if subject else None)
    similar = unit(edit.states) @ unit(given.states).T
    named, ours, theirs = Lexicon.of(subject or ""), edit.lexicon, given.lexicon
    return np.array(
        [
            edit.vector @ given.vector,
            unit(edit.states[~in_edit].sum(0)) @ unit(given.states[~in_given].sum(0)),
            subject is not None,
            found is not None,
            in_edit.mean(),
            _shared(named.trigrams, theirs.trigrams),
            *_matched(similar.max(1), edit, in_edit),
            *_matched(similar.max(1), edit, ~in_edit),
            *_matched(similar.max(0), given, ~in_given),
            _shared(ours.trigrams, theirs.trigrams),
            _shared(theirs.trigrams, ours.trigrams),
            _shared(ours.words - named.words, theirs.words),
            _shared(theirs.words - named.words, ours.words),
            math.log(len(in_given) / len(in_edit)),
            math.log(len(in_edit)),
        ],
        np.float32,
    )


def _inside(sentence: Sentence, span: Span | None) -> np.ndarray:
    start, end = span or (0, 0)
    return (sentence.offsets[:, 0] < end) & (sentence.offsets[:, 1] > start)


def _matched(best: np.ndarray, sentence: Sentence, chosen: np.ndarray) -> tuple[float, float]:
    """Measures how well the chosen tokens find a like one in the other text, on average and at worst."""
    if not chosen.any():
        return 1.0, 1.0
    weights = np.square(sentence.states[chosen]).sum(1)  # such encoders give telling words long states
    return best[chosen] @ weights / weights.sum(), best[chosen].min()


def _shared(these: frozenset[str], others: frozenset[str]) -> float:
    return len(these & others) / max(1, len(these))

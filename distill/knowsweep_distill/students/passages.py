"""Tokenises a question and its context for a student. Whatever is cut, the options stay whole."""

from collections.abc import Sequence

from knowsweep.models.pretrained import Pretrained
from knowsweep.models.tokens import Row, Tokens, last, room_beside
from knowsweep.questions.questions import Question
from knowsweep.questions.task import lettered
from knowsweep_distill.teacher.parsing import Context

SEPARATOR = -1  # a GPT-style student's own token

type Ids = Sequence[int]


class Passages:
    """One question's token rows. It is no dataclass, which DistributedDataParallel would copy."""

    def __init__(self, rows: list[Row], options: int) -> None:
        self.rows, self.options = rows, options


def passages_of(
    pretrained: Pretrained, max_tokens: int | None, questions: Sequence[Question], contexts: Sequence[Context]
) -> list[Passages]:
    kind = pretrained.files.kind
    tokens = Tokens(pretrained, max_tokens or (1024 if kind == "encoder_decoder" else 512))
    build = {"encoder": _pairs, "decoder": _separated, "encoder_decoder": _prompts}[kind]
    return [
        Passages(build(tokens, question, context), len(question.options))
        for question, context in zip(questions, contexts, strict=True)
    ]


def _pairs(tokens: Tokens, question: Question, context: Context) -> list[Row]:
    return [tokens.pair(*each) for each in _segments(tokens, tokens.room, question, context)]


def _separated(tokens: Tokens, question: Question, context: Context) -> list[Row]:
    segments = _segments(tokens, tokens.limit - 2, question, context)
    return [Row([*first, SEPARATOR, *second, SEPARATOR]) for first, second in segments]


def _segments(tokens: Tokens, room: int, question: Question, context: Context) -> list[tuple[Ids, Ids]]:
    """Returns, for each option, the ids of the question and those of `option overall specific`."""
    texts = [question.text, *_spaced(context.overall, *context.specific), *question.options]
    stem, overall, *rest = tokens.of(texts)
    segments: list[tuple[Ids, Ids]] = []
    for specific, option in zip(rest, rest[len(question.options) :], strict=False):
        first, background = _fitted(stem, overall, specific, room_beside(len(option), room, question.id))
        segments.append((first, [*option, *background]))
    return segments


def _prompts(tokens: Tokens, question: Question, context: Context) -> list[Row]:
    frame = tokens.of(
        ["multiple choice Q:", f" Answer Choices: {lettered(question.options)} Context:", " A:"]
    )
    room = room_beside(sum(map(len, frame)), tokens.room, question.id)
    stem, overall, *specifics = tokens.of(_spaced(question.text, context.overall, *context.specific))
    rows = []
    # The decoder attends alike to one passage and to several copies of it.
    for specific in specifics[: 1 if len(set(context.specific)) == 1 else None]:
        first, background = _fitted(stem, overall, specific, room)
        rows.append(tokens.single([*frame[0], *first, *frame[1], *background, *frame[2]]))
    return rows


def _fitted(stem: Ids, overall: Ids, specific: Ids, room: int) -> tuple[Ids, Ids]:
    """The longer gives way: the question at its start, or the context in its overall part."""
    background = min(len(overall) + len(specific), max(room // 2, room - len(stem)))
    kept = [*overall[: max(0, background - len(specific))], *specific[:background]]
    return last(stem, room - background), kept


def _spaced(*texts: str) -> list[str]:
    return [f" {text}" if text else "" for text in texts]

"""Rows of tokens for an encoder, and passes over them with little padding."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import numpy as np
import torch
from torch import Tensor

from knowsweep.errors import InputError
from knowsweep.models.pretrained import Pretrained

# On a CPU, one more pass costs about as much as this many tokens, and larger passes fall out of its caches.
_CPU_PADDING, _CPU_TOKENS = 128, 2048
_GPU_TOKENS = 32_768


@dataclass(frozen=True)
class Row:
    ids: Sequence[int]
    second: int | None = None  # where the second segment starts, for a model that is told


class Tokens:
    """Tokenises texts apart, so that each can be cut, and joins them by the tokenizer's own template."""

    def __init__(self, model: Pretrained, max_tokens: int) -> None:
        self._tokenizer = tokenizer = model.tokenizer
        positions = model.files.config.get("max_position_embeddings") or model.files.config.get("n_positions")
        # With only relative positions, as in T5, a model has no limit of its own.
        self.limit = min(max_tokens, positions, tokenizer.model_max_length) if positions else max_tokens
        pair = tokenizer("a", "a", return_token_type_ids=True)
        ids, sides = pair["input_ids"], pair.sequence_ids()
        starts = [sides.index(side) for side in (0, 1)]
        ends = [start + sides.count(side) for side, start in enumerate(starts)]
        self._special = ids[: starts[0]], ids[ends[0] : starts[1]], ids[ends[1] :]
        self._segmented = "token_type_ids" in tokenizer.model_input_names and any(pair["token_type_ids"])
        self.room = self.limit - sum(map(len, self._special))

    def of(self, texts: Sequence[str]) -> list[list[int]]:
        return plain_ids(self._tokenizer, texts)

    def single(self, ids: Sequence[int]) -> Row:
        return Row([*self._special[0], *ids, *self._special[2]])

    def pair(self, first: Sequence[int], second: Sequence[int]) -> Row:
        head = [*self._special[0], *first, *self._special[1]]
        return Row([*head, *second, *self._special[2]], len(head) if self._segmented else None)


def plain_ids(tokenizer: Any, texts: Sequence[str]) -> list[list[int]]:
    """Tokenise with no special tokens, even where a text spells one out."""
    options = {"add_special_tokens": False, "split_special_tokens": True, "verbose": False}
    return list(tokenizer(list(texts), **options)["input_ids"]) if texts else []


def room_beside(options: int, room: int, name: str) -> int:
    """Return how many tokens are left beside a question's options, which are never cut."""
    if options >= room:
        raise InputError(f"The options of question {name} take {options} tokens, and only {room} fit in all.")
    return room - options


def common_prefix(rows: Sequence[Sequence[int]]) -> list[int]:
    columns = zip(*rows, strict=False)
    return [column[0] for column in takewhile(lambda column: len(set(column)) == 1, columns)]


def last(ids: Sequence[int], count: int) -> Sequence[int]:
    return ids[max(0, len(ids) - count) :]


def in_length_buckets(
    rows: Sequence[Row], device: torch.device, run: Callable[[dict[str, Tensor]], Any]
) -> list[Any]:
    """Call `run` on padded batches of rows of like length, and return its value for each row, in order."""
    padding, tokens = (_CPU_PADDING, _CPU_TOKENS) if device.type == "cpu" else (_GPU_TOKENS, _GPU_TOKENS)
    buckets: list[list[int]] = []
    width = wasted = 0
    for index in sorted(range(len(rows)), key=lambda index: -len(rows[index].ids)):
        wasted += width - len(rows[index].ids)
        if not buckets or wasted > padding or width * (len(buckets[-1]) + 1) > tokens:
            buckets.append([])
            width, wasted = len(rows[index].ids), 0
        buckets[-1].append(index)
    outputs: dict[int, Any] = {}
    for bucket in buckets:
        outputs.update(zip(bucket, run(_padded([rows[index] for index in bucket], device)), strict=True))
    return [outputs[index] for index in range(len(rows))]


def _padded(rows: Sequence[Row], device: torch.device) -> dict[str, Tensor]:
    """Pad on the right, which moves no token's position. The mask hides the padding, so any id will do."""
    places = np.arange(len(rows[0].ids))
    mask = places < np.array([len(row.ids) for row in rows])[:, None]
    ids = np.zeros(mask.shape, np.int64)
    ids[mask] = np.concatenate([row.ids for row in rows])
    inputs = {"input_ids": ids, "attention_mask": mask}
    if rows[0].second is not None:
        inputs["token_type_ids"] = places >= np.array([row.second for row in rows])[:, None]
    return {name: torch.tensor(each, dtype=torch.long, device=device) for name, each in inputs.items()}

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
        self._frame = ids[: starts[0]], ids[ends[0] : starts[1]], ids[ends[1] :]
        self._typed = "token_type_ids" in tokenizer.model_input_names and any(pair["token_type_ids"])
        self.room = self.limit - sum(map(len, self._frame))

    def of(self, texts: Sequence[str]) -> list[list[int]]:
        """With no special tokens, even where a text spells one out."""
        return plain_ids(self._tokenizer, texts)

    def single(self, ids: Sequence[int]) -> Row:
        return Row([*self._frame[0], *ids, *self._frame[2]])

    def pair(self, first: Sequence[int], second: Sequence[int]) -> Row:
        opening = [*self._frame[0], *first, *self._frame[1]]
        return Row([*opening, *second, *self._frame[2]], len(opening) if self._typed else None)


def plain_ids(tokenizer: Any, texts: Sequence[str]) -> list[list[int]]:
    options = {"add_special_tokens": False, "split_special_tokens": True, "verbose": False}
    return list(tokenizer(list(texts), **options)["input_ids"]) if texts else []


def room_beside(options: int, room: int, name: str) -> int:
    """The tokens that are left once a question's options, which are never cut, are in."""
    if options >= room:
        raise InputError(f"The options of question {name} take {options} tokens, and only {room} fit in all.")
    return room - options


def common_opening(rows: Sequence[Sequence[int]]) -> list[int]:
    columns = zip(*rows, strict=False)
    return [column[0] for column in takewhile(lambda column: len(set(column)) == 1, columns)]


def last(ids: Sequence[int], count: int) -> Sequence[int]:
    return ids[max(0, len(ids) - count) :]


def in_bands(rows: Sequence[Row], device: torch.device, run: Callable[[dict[str, Tensor]], Any]) -> list[Any]:
    """`run` on padded batches of rows of like length. It gives a value for each row; so does this."""
    padding, tokens = (_CPU_PADDING, _CPU_TOKENS) if device.type == "cpu" else (_GPU_TOKENS, _GPU_TOKENS)
    bands: list[list[int]] = []
    width = wasted = 0
    for index in sorted(range(len(rows)), key=lambda index: -len(rows[index].ids)):
        wasted += width - len(rows[index].ids)
        if not bands or wasted > padding or width * (len(bands[-1]) + 1) > tokens:
            bands.append([])
            width, wasted = len(rows[index].ids), 0
        bands[-1].append(index)
    outputs: dict[int, Any] = {}
    for band in bands:
        outputs.update(zip(band, run(_padded([rows[index] for index in band], device)), strict=True))
    return [outputs[index] for index in range(len(rows))]


def _padded(rows: Sequence[Row], device: torch.device) -> dict[str, Tensor]:
    """On the right, where it moves no token's position. The mask hides it, so any token will do."""
    places = np.arange(len(rows[0].ids))
    mask = places < np.array([len(row.ids) for row in rows])[:, None]
    ids = np.zeros(mask.shape, np.int64)
    ids[mask] = np.concatenate([row.ids for row in rows])
    inputs = {"input_ids": ids, "attention_mask": mask}
    if rows[0].second is not None:
        inputs["token_type_ids"] = places >= np.array([row.second for row in rows])[:, None]
    return {name: torch.tensor(each, dtype=torch.long, device=device) for name, each in inputs.items()}

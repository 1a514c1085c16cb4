"""Tags words with a token classifier."""

from collections.abc import Sequence

import torch
from torch import Tensor

from knowsweep.io.words import word_spans
from knowsweep.models.files import ModelFiles
from knowsweep.models.pretrained import Pretrained
from knowsweep.models.tokens import Row, in_length_buckets

_OUTSIDE = "O"
_WINDOW, _OVERLAP = 512, 64

type Tags = list[dict[str, float]]  # for each of `word_spans`, the chance of each kind of entity


def load_tagger(files: ModelFiles) -> Pretrained:
    return Pretrained(files, "AutoModelForTokenClassification")


@torch.inference_mode()
def tag(tagger: Pretrained, texts: Sequence[str]) -> list[Tags]:
    """A word is judged by its first token. A long text is read in overlapping windows."""
    labels = tagger.frozen.config.id2label
    kinds = [labels[index].removeprefix("B-").removeprefix("I-") for index in range(len(labels))]
    window = min(_WINDOW, tagger.tokenizer.model_max_length, tagger.frozen.config.max_position_embeddings)
    encoded = tagger.tokenizer(
        list(texts),
        truncation=True,
        max_length=window,
        stride=min(_OVERLAP, window // 4),
        return_overflowing_tokens=True,
        return_offsets_mapping=True,
        split_special_tokens=True,
    )

    def chances(inputs: dict[str, Tensor]) -> Tensor:
        logits: Tensor = tagger.frozen(**inputs).logits
        return logits.float().softmax(-1).cpu()

    spans = [word_spans(text) for text in texts]
    tags: list[Tags] = [[{} for _ in each] for each in spans]
    windows = in_length_buckets([Row(ids) for ids in encoded["input_ids"]], tagger.device, chances)
    for text, offsets, found in zip(
        encoded["overflow_to_sample_mapping"], encoded["offset_mapping"], windows, strict=True
    ):
        piece_at = {at: piece for piece, (start, end) in enumerate(offsets) for at in range(start, end)}
        for (start, _), word in zip(spans[text], tags[text], strict=True):
            if start in piece_at:
                by_kind = dict.fromkeys(kinds, 0.0)
                for kind, chance in zip(kinds, found[piece_at[start]].tolist(), strict=True):
                    by_kind[kind] += chance
                by_kind.pop(_OUTSIDE, None)
                word |= {kind: max(chance, word.get(kind, 0)) for kind, chance in by_kind.items()}
    return tags

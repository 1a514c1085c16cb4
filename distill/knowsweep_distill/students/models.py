"""The students of Zhang et al. (2023): BERT-style and GPT-style option scorers, and Fusion-in-Decoder."""

import warnings
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from knowsweep.errors import InputError
from knowsweep.models.pretrained import DTYPES, Pretrained
from knowsweep.models.tokens import common_prefix, in_length_buckets
from knowsweep.questions.model import MultipleChoiceModel, by_letter, by_question
from knowsweep.questions.questions import LETTERS
from knowsweep_distill.settings import StudentSettings
from knowsweep_distill.students.passages import SEPARATOR, Passages


def student_of(pretrained: Pretrained, settings: StudentSettings) -> MultipleChoiceModel[Passages]:
    if pretrained.files.kind == "encoder_decoder":
        return FusionInDecoder(pretrained, settings)
    return (EncoderStudent if pretrained.files.kind == "encoder" else DecoderStudent)(pretrained, settings)


class OptionScorer(MultipleChoiceModel[Passages]):
    def __init__(self, pretrained: Pretrained, settings: StudentSettings) -> None:
        super().__init__()
        self.backbone = _trainable(pretrained, settings)
        self.head = nn.Sequential(nn.Dropout(settings.dropout), nn.Linear(pretrained.files.width, 1))

    def scores(self, examples: Sequence[Passages]) -> Tensor:
        states = in_length_buckets([row for each in examples for row in each.rows], self.device, self.pool)
        return by_question(self.head(torch.stack(states).float())[:, 0], [each.options for each in examples])

    @abstractmethod
    def pool(self, inputs: dict[str, Tensor]) -> Tensor:
        """Returns one vector for each row, [rows, width]."""


class EncoderStudent(OptionScorer):
    def __init__(self, pretrained: Pretrained, settings: StudentSettings) -> None:
        super().__init__(pretrained, settings)
        # Also under LoRA: a checkpoint that lacks a pooler gets a random one, which must be saved.
        self._pooler = getattr(self.backbone, "pooler", None) is not None
        if self._pooler:
            self.backbone.pooler.float().requires_grad_()
            self.backbone.pooler.register_forward_pre_hook(lambda _, inputs: inputs[0][:, :1].float())

    def pool(self, inputs: dict[str, Tensor]) -> Tensor:
        output = self.backbone(**inputs)
        states: Tensor = output.pooler_output if self._pooler else output.last_hidden_state[:, 0]
        return states


class DecoderStudent(OptionScorer):
    def __init__(self, pretrained: Pretrained, settings: StudentSettings) -> None:
        super().__init__(pretrained, settings)
        # The new token's embedding lies apart, so that it trains and is saved while the others are frozen.
        self.separator = nn.Parameter(self.backbone.get_input_embeddings().weight.detach().float().mean(0))

    def pool(self, inputs: dict[str, Tensor]) -> Tensor:
        ids, mask = inputs["input_ids"], inputs["attention_mask"]
        words = self.backbone.get_input_embeddings()(ids.clamp(min=0))
        embedded = torch.where((ids == SEPARATOR)[..., None], self.separator.to(words.dtype), words)
        output = self.backbone(inputs_embeds=embedded, attention_mask=mask, use_cache=False)
        states: Tensor = output.last_hidden_state
        return states[torch.arange(len(ids)), mask.sum(1) - 1]


class FusionInDecoder(MultipleChoiceModel[Passages]):
    """The model of Izacard and Grave (2021) learns to write `(b)`, and may decode only options' letters."""

    def __init__(self, pretrained: Pretrained, settings: StudentSettings) -> None:
        super().__init__()
        self.backbone = _trainable(pretrained, settings)
        self._targets = pretrained.tokenizer([f"({letter})" for letter in LETTERS])["input_ids"]

    def scores(self, examples: Sequence[Passages]) -> Tensor:
        counts = [each.options for each in examples]
        opening = common_prefix(self._targets[: max(counts)])
        letters = [target[len(opening)] for target in self._targets[: max(counts)]]
        if len(set(letters)) < len(letters):
            raise InputError(
                f"This tokenizer cannot tell {len(letters)} options' letters apart by one token."
            )
        given = torch.tensor([self.backbone.config.decoder_start_token_id, *opening], device=self.device)
        logits = self._decode(examples, given.expand(len(examples), -1))[:, -1, letters]
        return by_letter(logits, counts)

    def forward(self, examples: Sequence[Passages], answers: Tensor) -> Tensor:
        targets = [torch.tensor(self._targets[answer], device=self.device) for answer in answers.tolist()]
        labels = pad_sequence(targets, batch_first=True, padding_value=-100)
        logits = self._decode(examples, self.backbone.prepare_decoder_input_ids_from_labels(labels))
        losses = nn.functional.cross_entropy(logits.flatten(0, 1).float(), labels.flatten(), reduction="none")
        return losses.view_as(labels).sum(1) / (labels >= 0).sum(1)

    def _decode(self, examples: Sequence[Passages], decoder_input_ids: Tensor) -> Tensor:
        encoder = self.backbone.get_encoder()
        rows = [row for each in examples for row in each.rows]
        states = iter(
            in_length_buckets(rows, self.device, lambda inputs: encoder(**inputs).last_hidden_state)
        )
        joined = [torch.cat([next(states)[: len(row.ids)] for row in each.rows]) for each in examples]
        mask = pad_sequence([each.new_ones(len(each), dtype=torch.long) for each in joined], batch_first=True)
        logits: Tensor = self.backbone(
            encoder_outputs=(pad_sequence(joined, batch_first=True),),
            attention_mask=mask,
            decoder_input_ids=decoder_input_ids,
            use_cache=False,
        ).logits
        return logits


def _trainable(pretrained: Pretrained, settings: StudentSettings) -> Any:
    if not settings.lora_rank:
        return pretrained.fresh()
    from peft import LoraConfig, get_peft_model  # noqa: PLC0415 (slow, and only LoRA needs it)

    config = LoraConfig(r=settings.lora_rank, lora_alpha=settings.lora_alpha, target_modules="all-linear")
    model = pretrained.fresh(DTYPES[pretrained.files.settings.dtype])
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # that it transposes for GPT-2
        return get_peft_model(model, config).get_base_model()

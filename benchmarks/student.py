"""An epoch of a BERT-style student, against a loop padded to 512 tokens and against transformers' Trainer.

Arguments are overrides of `knowsweep distill`. Ours also builds the model, validates and makes a checkpoint.
"""

import sys
import tempfile

import torch
import transformers
from transformers import AutoModelForMultipleChoice, DataCollatorForMultipleChoice, Trainer, TrainingArguments

from benchmarks.common import timed
from knowsweep.questions.training import batches_of
from knowsweep_distill.task import DistillTask
from tests.inline import sweep_of
from tests.staged import Trial


def features_of(trial):
    """The very tokens that our student reads."""
    data = trial.epoch.train
    return [
        {
            "input_ids": [row.ids for row in passages.rows],
            "token_type_ids": [
                [int(at >= row.second) for at in range(len(row.ids))] for row in passages.rows
            ],
            "label": question.answer,
        }
        for passages, question in zip(
            trial.loaded.examples(data, trial.items(trial.epoch)),
            data.questions,
            strict=True,
        )
    ]


def fixed_length(model, tokenizer, features, settings):
    collate = DataCollatorForMultipleChoice(tokenizer, padding="max_length", max_length=512)
    optimiser = torch.optim.AdamW(model.train().parameters(), settings.lr, weight_decay=0, fused=True)
    for batch in batches_of(len(features), settings, 0, 1):
        inputs = collate([dict(features[index]) for index in batch])
        model(**{name: each.to(model.device) for name, each in inputs.items()}).loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), settings.clip)
        optimiser.step()
        optimiser.zero_grad()


def stock_trainer(model, tokenizer, features, settings):
    with tempfile.TemporaryDirectory() as folder:
        quiet = {
            "save_strategy": "no",
            "report_to": "none",
            "disable_tqdm": True,
            "dataloader_pin_memory": False,
        }
        arguments = TrainingArguments(
            folder, num_train_epochs=1, per_device_train_batch_size=settings.batch, **quiet
        )
        Trainer(model, arguments, DataCollatorForMultipleChoice(tokenizer), features).train()


if __name__ == "__main__":
    transformers.logging.set_verbosity_error()
    trial = Trial(
        DistillTask(),
        sweep_of("distill", [*sys.argv[1:], "training.epochs=1", "dataset.valid_limit=1"])[0].config(),
    )
    features, student = features_of(trial), trial.loaded.backbone
    lengths = [len(row) for each in features for row in each["input_ids"]]
    print(f"{len(features)} questions, {sum(lengths) / len(lengths):.0f} tokens an option")
    model = AutoModelForMultipleChoice.from_pretrained(student.files.folder).to(student.device)
    stock_trainer(
        model, student.tokenizer, features[:8], trial.epoch.settings
    )  # warms the allocator for all three
    _, ours = timed(trial.train)
    print(f"ours {ours:.1f} s")
    for peer in (stock_trainer, fixed_length):
        _, seconds = timed(peer, model, student.tokenizer, features, trial.epoch.settings)
        print(f"{peer.__name__} {seconds:.1f} s: {seconds / ours:.2f}x")

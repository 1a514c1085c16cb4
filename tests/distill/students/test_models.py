"""Each student against a stock pass over one unpadded input at a time."""

import numpy as np
import pytest
import torch

from knowsweep.models.files import BackboneSettings, find_model
from knowsweep.questions.questions import Question
from knowsweep.settings import preset
from knowsweep_distill.settings import StudentSettings
from knowsweep_distill.students.models import student_of
from knowsweep_distill.students.passages import SEPARATOR, passages_of
from knowsweep_distill.teacher.parsing import Context
from knowsweep_distill.trainer import StudentTrainer

QUESTIONS = [
    Question("1", "Which drug treats gout?", ("rest", "colchicine", "rest"), 1),
    Question("2", "Why?", ("a", "b", "c", "d", "an option that is far longer"), 4),
]
CONTEXTS = [Context("Gout hurts.", ("It may.", "It does help.", "")), Context("Because.", ("",) * 5)]


@pytest.fixture
def folders(bert, t5, tiny_folders):
    return {"bert": bert, "gpt2": tiny_folders["gpt2"], "t5": t5}


def build(folder, dtype="fp32", **changes):
    pretrained = StudentTrainer(find_model(BackboneSettings(path=str(folder), dtype=dtype))).backbone
    torch.manual_seed(0)
    return pretrained, student_of(pretrained, StudentSettings(**preset("student", "ftc") | changes)).eval()


def seconds(question, context):
    return [
        f"{option} {context.overall} {specific}".strip()
        for option, specific in zip(question.options, context.specific, strict=True)
    ]


def plain_bert(tokenizer, model, question, context):
    outputs = [
        model.backbone(**tokenizer(question.text, each, return_tensors="pt"))
        for each in seconds(question, context)
    ]
    return torch.cat([model.head(each.pooler_output)[0] for each in outputs])


def plain_gpt(tokenizer, model, question, context):
    table = torch.cat([model.backbone.get_input_embeddings().weight, model.separator[None]])
    rows = [
        [*tokenizer.encode(question.text), len(table) - 1, *tokenizer.encode(each), len(table) - 1]
        for each in seconds(question, context)
    ]
    return torch.cat(
        [model.head(model.backbone(inputs_embeds=table[row][None]).last_hidden_state[0, -1]) for row in rows]
    )


def plain_t5(tokenizer, model, question, context, answer):
    lettered = " ".join(
        f"({letter}) {option}" for letter, option in zip("abcde", question.options, strict=False)
    )
    texts = [
        f"multiple choice Q: {question.text} Answer Choices: {lettered} Context: "
        f"{f'{context.overall} {each}'.strip()} A:"
        for each in context.specific
    ]
    states = [
        model.backbone.encoder(**tokenizer(text, return_tensors="pt")).last_hidden_state for text in texts
    ]
    labels = tokenizer(f"({'abcde'[answer]})", return_tensors="pt")["input_ids"]
    return model.backbone(encoder_outputs=(torch.cat(states, 1),), labels=labels)


@pytest.mark.parametrize(("family", "plain"), [("bert", plain_bert), ("gpt2", plain_gpt)])
def test_option_scores_in_a_padded_batch(family, plain, folders):
    pretrained, model = build(folders[family])
    scores = model.scores(passages_of(pretrained, None, QUESTIONS, CONTEXTS))
    for row, question, context in zip(scores, QUESTIONS, CONTEXTS, strict=True):
        torch.testing.assert_close(
            row[: len(question.options)], plain(pretrained.tokenizer, model, question, context)
        )
    assert scores[0, 3:].isneginf().all()


def test_fusion_in_decoder_in_a_padded_batch(t5):
    pretrained, model = build(t5)
    passages = passages_of(pretrained, None, QUESTIONS, CONTEXTS)
    plain = [
        plain_t5(pretrained.tokenizer, model, *each, each[0].answer)
        for each in zip(QUESTIONS, CONTEXTS, strict=True)
    ]
    torch.testing.assert_close(
        model(passages, torch.tensor([1, 4])), torch.stack([each.loss for each in plain])
    )
    letters = pretrained.tokenizer.convert_tokens_to_ids(list("abcde"))
    for found, each in zip(model.probabilities(passages), plain, strict=True):
        np.testing.assert_allclose(
            found, each.logits[0, 1, letters[: len(found)]].softmax(0).detach(), atol=1e-5
        )


@pytest.mark.parametrize("family", ["bert", "gpt2", "t5"])
def test_truncation_never_removes_an_option(family, folders):
    pretrained, _ = build(folders[family])
    question = Question("1", "start " + "filler " * 200 + "ending?", ("first one", "second one"))
    (passages,) = passages_of(pretrained, 120, [question], [Context("general " * 200, ("own a", "own b"))])
    for row, option, own in zip(passages.rows, question.options, ("own a", "own b"), strict=True):
        text = pretrained.tokenizer.decode([each for each in row.ids if each != SEPARATOR])
        assert 118 < len(row.ids) <= 120 and "start" not in text
        assert all(part in text for part in ("ending?", option, "general", own))
        assert row.ids[-1] == (SEPARATOR if family == "gpt2" else 1)


@pytest.mark.parametrize("family", ["bert", "gpt2", "t5"])
@pytest.mark.parametrize("dtype", ["fp32", "bf16"])
def test_lora_trains_adapters_and_they_are_all_there_is_to_save(family, dtype, folders):
    pretrained, model = build(folders[family], dtype, lora_rank=2)
    passages = passages_of(pretrained, None, QUESTIONS, CONTEXTS)
    before = model.probabilities(passages)
    model(passages, torch.tensor([1, 4])).sum().backward()
    torch.optim.SGD(model.trained().values(), 0.1).step()
    assert all("lora" in name or "pooler" in name for name in model.trained() if name.startswith("backbone"))
    assert any(each.any() for name, each in model.weights().items() if "lora_B" in name)
    _, other = build(folders[family], dtype, lora_rank=2)
    other.restore(model.weights())
    np.testing.assert_allclose(other.probabilities(passages)[0], model.probabilities(passages)[0], atol=1e-6)
    assert not np.allclose(before[0], other.probabilities(passages)[0])

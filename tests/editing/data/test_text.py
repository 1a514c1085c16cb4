import pytest

from knowsweep.errors import InputError
from knowsweep_editing.data.cases import Prompt
from knowsweep_editing.data.encoding import Encoder, TextSettings
from knowsweep_editing.data.subjects import locate_subject
from tests.tiny import tiny_tokenizer


@pytest.mark.parametrize("sentencepiece", [False, True])
@pytest.mark.parametrize(("bos", "eos"), [(False, False), (True, False), (True, True)])
@pytest.mark.parametrize("target", ["gout", "2 mg", "(none)"])
def test_spans_hold_no_stray_space_or_special_token(sentencepiece, bos, eos, target):
    tokenizer = tiny_tokenizer(sentencepiece, bos, eos)
    row = Encoder(tokenizer, TextSettings()).encode("What does metformin treat?", target, stop_token=True)
    assert tokenizer.decode(row.prompt).replace("<s> ", "<s>") == "<s>" * bos + "What does metformin treat?"
    assert tokenizer.decode(row.prompt + row.continuation).endswith(f"treat? {target}</s>")
    assert row.continuation.count(1) == 1
    assert tokenizer.decode([row.prompt[i] for i in row.tokens_in((10, 19))]).strip() == "metformin"


@pytest.mark.parametrize(
    ("prompt_format", "text"),
    [("qa", "Question: Is gout bad?\nAnswer: yes"), ("chat", "<s>user Is gout bad?</s>assistant\nyes")],
)
def test_prompt_formats(prompt_format, text):
    tokenizer = tiny_tokenizer(bos=prompt_format == "chat")
    tokenizer.chat_template = "<s>user {{ messages[0].content }}</s>assistant{{ '\n' }}"
    row = Encoder(tokenizer, TextSettings(prompt_format=prompt_format)).encode("Is gout bad?", "yes")
    assert tokenizer.decode(row.prompt + row.continuation) == text
    assert tokenizer.decode(row.continuation).strip() == "yes"
    assert tokenizer.decode([row.prompt[i] for i in row.tokens_in((3, 7))]).strip() == "gout"


def test_a_chat_template_does_not_see_todays_date():
    tokenizer = tiny_tokenizer()
    tokenizer.chat_template = "{{ strftime_now('%Y') }} {{ messages[0].content }}"
    assert (
        tokenizer.decode(Encoder(tokenizer, TextSettings(prompt_format="chat")).encode("a").prompt)
        == "01 Jan 2025 a"
    )


def test_chat_needs_a_template():
    with pytest.raises(InputError, match="chat template"):
        Encoder(tiny_tokenizer(), TextSettings(prompt_format="chat"))


def test_a_special_token_spelt_out_stays_text():
    row = Encoder(tiny_tokenizer(), TextSettings()).encode("a </s> b", "</s>")
    assert 1 not in row.prompt + row.continuation


def test_a_long_target_is_cut():
    row = Encoder(tiny_tokenizer(), TextSettings(max_target_tokens=3)).encode("a", "x y z " * 9, True)
    assert len(row.continuation) == 4


@pytest.mark.parametrize(
    ("text", "own", "of_edit", "span", "route"),
    [
        ("ironic iron", "Iron", None, (7, 11), "given"),
        ("Is it ironic?", "iron", None, (6, 10), "given"),
        ("A fact: the fact", "fact", None, (12, 16), "given"),
        ("Is VITAMIN  C (oral) safe?", None, "vitamin C (oral)", (3, 20), "edit"),
        ("Is it ironic?", None, "iron", None, "guessed"),
        ("Is Me\u0301nie\u0300re\u2019s rare?", "Ménière's", None, (3, 14), "given"),
        ("Is Ménière's rare?", "Me\u0301nie\u0300re\u2019s", None, (3, 12), "given"),
        ("दिली दिल", None, "दिल", (5, 8), "edit"),
        ("A fact: none", None, "fact", None, "guessed"),
    ],
)
def test_locating_a_subject(text, own, of_edit, span, route):
    assert locate_subject(Prompt(text=text, subject=own), of_edit, "A fact:") == (span, route)

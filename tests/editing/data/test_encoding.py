import pytest

from knowsweep.errors import InputError
from knowsweep_editing.data.encoding import Encoder, TextSettings
from tests.tiny import tiny_tokenizer


@pytest.mark.parametrize("sentencepiece", [False, True])
@pytest.mark.parametrize(("bos", "eos"), [(False, False), (True, False), (True, True)])
def test_spans_hold_no_stray_space_or_special_token(sentencepiece, bos, eos):
    tokenizer = tiny_tokenizer(sentencepiece, bos, eos)
    for target in ("gout", "2 mg", "(none)"):
        row = Encoder(tokenizer, TextSettings()).encode("What does metformin treat?", target, stop_token=True)
        assert (
            tokenizer.decode(row.prompt).replace("<s> ", "<s>") == "<s>" * bos + "What does metformin treat?"
        )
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

"""The local teacher on one batch, beside stock `generate` on that batch with the shared opening cached."""

import argparse
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM

from benchmarks.common import hardware, timed
from benchmarks.gate import load_vocabulary, payloads, shipped_prompt
from knowsweep.llm.local import LocalChat, prompt_tokens
from knowsweep.models.decoder import Decoder
from knowsweep.models.files import BackboneSettings, find_model
from knowsweep.models.tokens import common_prefix
from knowsweep.questions.reader import read_questions


@torch.inference_mode()
def batched_replies(model, tokenizer, prompt, queries):
    """The padding lies between the opening, which runs once, and each question."""
    rows = [prompt_tokens(tokenizer, prompt, query) for query in queries]
    opening, width = len(common_prefix([row[:-1] for row in rows])), max(map(len, rows))
    cache = model(torch.tensor([rows[0][:opening]], device=model.device), logits_to_keep=1).past_key_values
    cache.batch_repeat_interleave(len(rows))
    ids = torch.tensor([row[:opening] + [-1] * (width - len(row)) + row[opening:] for row in rows])
    made = model.generate(
        ids.clamp(min=0).to(model.device),
        attention_mask=(ids >= 0).long().to(model.device),
        cache=cache,
        do_sample=False,
        max_new_tokens=prompt.max_tokens,
        stop_strings=prompt.stop,
        tokenizer=tokenizer,
    )
    texts = tokenizer.batch_decode(made[:, width:], skip_special_tokens=True)
    return [text.partition(prompt.stop)[0] for text in texts]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("questions", type=Path)
    parser.add_argument("--teacher", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--batch", type=int, default=64)
    parser.add_argument("--max-tokens", type=int, default=400)
    given = parser.parse_args()
    contents = [each.content for each in read_questions(given.questions)[: given.batch]]
    queries = [each.query for each in payloads(contents, load_vocabulary())]
    prompt = shipped_prompt("medical", given.max_tokens)
    decoder = Decoder(files := find_model(BackboneSettings(path=given.teacher)))
    replies, ours = timed(LocalChat(decoder).replies, prompt, queries)

    stock = AutoModelForCausalLM.from_pretrained(files.folder, dtype=decoder.dtype).to(decoder.device)
    plain, theirs = timed(batched_replies, stock, decoder.tokenizer, prompt, queries)
    same = sum(text == reply.text for text, reply in zip(plain, replies, strict=True))
    print(f"{hardware(decoder)}; {len(queries)} questions: ours {ours:.1f} s, plain {theirs:.1f} s")
    print(f"{theirs / ours:.1f}×; the same text for {same} of {len(queries)}")

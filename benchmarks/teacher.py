"""The local teacher on one batch, against one `generate` call a question on a sample of that batch."""

import argparse
from pathlib import Path

from transformers import AutoModelForCausalLM

from benchmarks.common import hardware, timed
from benchmarks.gate import load_vocabulary, payloads, shipped_prompt
from knowsweep.llm.local import LocalChat
from knowsweep.models.decoder import Decoder
from knowsweep.models.files import BackboneSettings, find_model
from knowsweep.questions.reader import read_questions
from tests.reference.plain_teacher import plain_reply

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("questions", type=Path)
    parser.add_argument("--teacher", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--batch", type=int, default=64)
    parser.add_argument(
        "--plain", type=int, default=4, help="how many of them, at even quantiles of reply length"
    )
    parser.add_argument("--max-tokens", type=int, default=400)
    given = parser.parse_args()
    contents = [each.content for each in read_questions(given.questions)[: given.batch]]
    queries = [each.query for each in payloads(contents, load_vocabulary())]
    prompt = shipped_prompt("medical", given.max_tokens)
    decoder = Decoder(files := find_model(BackboneSettings(path=given.teacher)))
    replies, ours = timed(LocalChat(decoder).replies, prompt, queries)

    stock = AutoModelForCausalLM.from_pretrained(files.folder, dtype=decoder.dtype).to(decoder.device)
    lengths = [len(decoder.tokenizer.encode(each.text)) for each in replies]
    order = sorted(range(len(queries)), key=lengths.__getitem__)
    sample = [order[(2 * place + 1) * len(order) // (2 * given.plain)] for place in range(given.plain)]
    plain, theirs = timed(
        lambda: [plain_reply(stock, decoder.tokenizer, prompt, queries[each])[0] for each in sample]
    )
    print(
        f"{hardware(decoder)}; {sum(each.complete for each in replies)} of {len(replies)} replies are whole"
    )
    print(f"ours {ours / len(queries):.2f} s a question, of {sum(lengths) / len(lengths):.0f} tokens")
    print(
        f"plain {theirs / len(sample):.2f} s, of {sum(lengths[each] for each in sample) / len(sample):.0f} "
        f"tokens"
    )
    same = sum(text == replies[each].text for text, each in zip(plain, sample, strict=True))
    print(f"{theirs / len(sample) / (ours / len(queries)):.1f}x; the same text for {same} of {len(sample)}")

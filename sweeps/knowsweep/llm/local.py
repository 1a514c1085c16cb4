"""Gets greedy replies from a local chat model, in batches that share one pass over the shared prompt."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import llguidance.hf
import torch
from llguidance import LLMatcher, LLTokenizer

from knowsweep.errors import InputError
from knowsweep.llm.chat import Reply, SharedPrompt
from knowsweep.llm.layout import Layout
from knowsweep.models.batching import in_batches
from knowsweep.models.decoder import Decoder
from knowsweep.models.generation import Generation, generate
from knowsweep.models.packing import KeyValues, Pack
from knowsweep.models.tokens import common_prefix


def prompt_tokens(tokenizer: Any, shared: SharedPrompt, query: str) -> list[int]:
    for special in filter(query.__contains__, map(str, tokenizer.added_tokens_decoder.values())):
        if special.strip():  # or a question could end its own message
            query = query.replace(special, f"{special[0]} {special[1:]}")
    messages = shared.messages(query)
    if not tokenizer.chat_template:
        return list(tokenizer("\n\n".join(each["content"] for each in messages), verbose=False)["input_ids"])
    text = tokenizer.apply_chat_template(
        messages, tokenize=False, add_generation_prompt=True, enable_thinking=False
    )
    return list(tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"])


class LocalChat:
    def __init__(self, decoder: Decoder) -> None:
        self.decoder = decoder
        self._cached: tuple[list[int], KeyValues] | None = None

    @torch.inference_mode()
    def replies(
        self, shared: SharedPrompt, queries: Sequence[str], layouts: Sequence[Layout] = ()
    ) -> list[Reply]:
        """With `layouts`, one for each query, decoding is constrained to them."""
        decoder, tokenizer = self.decoder, self.decoder.tokenizer
        prompts = [prompt_tokens(tokenizer, shared, query) for query in queries]
        if (longest := max(map(len, prompts))) >= decoder.max_positions:
            raise InputError(
                f"A prompt takes {longest} tokens, and the teacher has {decoder.max_positions} positions."
            )
        # The same for every batch, and short of each prompt's last token, whose output is needed.
        opening = common_prefix([prompt_tokens(tokenizer, shared, ""), *(each[:-1] for each in prompts)])
        stops = decoder.stop_tokens

        def finished(made: list[int]) -> bool:
            return made[-1] in stops or shared.stop in tokenizer.decode(made[-len(shared.stop) :])

        def reply_to(places: Sequence[int]) -> list[Reply]:
            batch = [self._constrained(jobs[at], layouts[at]) if layouts else jobs[at] for at in places]
            replies = []
            for job, made in zip(
                batch, generate(decoder, batch, opening=past if opening else None), strict=True
            ):
                text = tokenizer.decode(made, skip_special_tokens=True).partition(shared.stop)[0]
                replies.append(Reply(text, job.finished(made) and bool(text.strip())))
            return replies

        jobs = []
        for prompt in prompts:
            room = min(shared.max_tokens, decoder.max_positions - len(prompt))
            jobs.append(Generation(prompt[len(opening) :], None, room, finished=finished))
        past = self._past_of(opening or prompts[0][:1])
        # Every row gets room for the keys and values of the longest reply.
        token_bytes = sum(each.nbytes for pair in past.stored.values() for each in pair) // past.capacity
        row_bytes = token_bytes * max(len(job.prompt) + job.max_new_tokens for job in jobs)
        return in_batches(reply_to, range(len(jobs)), lambda _: row_bytes, decoder.budget)

    def _constrained(self, job: Generation, layout: Layout) -> Generation:
        matcher, seen = (
            LLMatcher(self._vocabulary, LLMatcher.grammar_from_regex(layout.pattern())),
            list[int](),
        )

        def finished(made: list[int]) -> bool:
            if not matcher.consume_tokens(made[len(seen) :]):
                raise InputError(f"This tokenizer cannot write the reply's layout: {matcher.get_error()}")
            seen[:] = made
            return matcher.is_stopped()

        def allowed() -> torch.Tensor:
            return torch.frombuffer(bytearray(matcher.compute_logit_bias()), dtype=torch.uint8) > 0

        return replace(job, finished=finished, allowed=allowed)

    @cached_property
    def _vocabulary(self) -> LLTokenizer:
        # A model often has more outputs than its tokenizer has tokens.
        outputs = self.decoder.model.get_output_embeddings().weight.shape[0]
        return llguidance.hf.from_tokenizer(self.decoder.tokenizer, outputs)

    def _past_of(self, opening: list[int]) -> KeyValues:
        if not self._cached or self._cached[0] != opening:
            past = KeyValues(len(opening))
            self.decoder.logits(Pack([opening], self.decoder.device, past=past), torch.tensor([0]))
            self._cached = (opening, past)
        return self._cached[1]

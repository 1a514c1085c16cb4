"""Gets greedy replies from a local chat model, in batches that share one pass over the shared prompt."""

from collections.abc import Sequence
from typing import Any

import torch

from knowsweep.errors import InputError
from knowsweep.llm.chat import Reply, SharedPrompt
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
    def replies(self, shared: SharedPrompt, queries: Sequence[str]) -> list[Reply]:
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

        jobs = []
        for prompt in prompts:
            room = min(shared.max_tokens, decoder.max_positions - len(prompt))
            jobs.append(Generation(prompt[len(opening) :], None, room, finished=finished))
        replies = []
        for made in generate(decoder, jobs, opening=self._past_of(opening) if opening else None):
            text = tokenizer.decode(made, skip_special_tokens=True).partition(shared.stop)[0]
            replies.append(Reply(text, finished(made) and bool(text.strip())))
        return replies

    def _past_of(self, opening: list[int]) -> KeyValues:
        if not self._cached or self._cached[0] != opening:
            past = KeyValues(len(opening))
            self.decoder.logits(Pack([opening], self.decoder.device, past=past), torch.tensor([0]))
            self._cached = (opening, past)
        return self._cached[1]

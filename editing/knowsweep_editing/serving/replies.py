"""Generates replies on one thread. Requests that wait at the same time share their passes."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import replace

from knowsweep.errors import InputError
from knowsweep.models.generation import Generation
from knowsweep_editing.api import Model
from knowsweep_editing.serving.requests import ChatRequest

MOST_WAITING = 64


class Reply:
    """One answer, as pieces of text that the model's thread hands to the event loop."""

    def __init__(self, request: ChatRequest) -> None:
        self.request, self.is_abandoned = request, False
        self.prompt_tokens = self.completion_tokens = 0
        self.finish_reason = "length"
        self._loop, self._sent = asyncio.get_running_loop(), 0
        self._pieces = asyncio.Queue[str | Exception | None]()

    async def pieces(self) -> AsyncIterator[str]:
        while (piece := await self._pieces.get()) is not None:
            if isinstance(piece, Exception):
                raise piece
            yield piece

    def put(self, piece: str | Exception | None) -> None:
        self._loop.call_soon_threadsafe(self._pieces.put_nowait, piece)

    def advance(self, text: str, is_last: bool) -> bool:
        """Takes the whole answer so far, sends what is settled of it, and tells whether it met a stop."""
        stops = self.request.stops
        met = [place for each in stops if (place := text.find(each)) >= 0]
        text = text[: min(met, default=None)]
        if not (met or is_last):  # its end may be half a character, or the start of a stop
            text = text.rstrip("\ufffd")
            text = text[: max(0, len(text) - max(map(len, stops), default=1) + 1)]
        if piece := text.rstrip()[self._sent :]:
            self._sent += len(piece)
            self.put(piece)
        return bool(met)


class Replier:
    def __init__(self, model: Model, max_tokens: int) -> None:
        self._model, self._max_tokens = model, max_tokens
        self.waiting = asyncio.Queue[Reply](MOST_WAITING)

    async def run(self) -> None:
        while True:
            replies = [await self.waiting.get()]
            replies += [self.waiting.get_nowait() for _ in range(self.waiting.qsize())]
            await asyncio.to_thread(self._answer, replies)

    def _answer(self, replies: list[Reply]) -> None:
        jobs, ending = [], None
        try:
            for reply in replies:
                try:
                    jobs.append(self._job(reply))
                except InputError as error:
                    reply.put(error)
            self._model.generate(jobs)
        except Exception as error:  # the server outlives a batch that fails, as one that is too large may
            ending = error
        for reply in replies:
            reply.put(ending)

    def _job(self, reply: Reply) -> Generation:
        request, decode = reply.request, self._model.tokenizer.decode
        *history, (_, prompt) = (each.plain() for each in request.messages)
        limit = min(request.max_completion_tokens or request.max_tokens or self._max_tokens, self._max_tokens)
        job = self._model.generation_for(prompt, limit, history=history)
        reply.prompt_tokens = len(job.prompt)

        def finished(made: list[int]) -> bool:
            reply.completion_tokens, has_ended = len(made), job.finished(made)
            text = decode(made, skip_special_tokens=True).lstrip()
            if reply.advance(text, has_ended or len(made) == job.max_new_tokens) or has_ended:
                reply.finish_reason = "stop"
            return reply.finish_reason == "stop" or reply.is_abandoned

        return replace(job, finished=finished)

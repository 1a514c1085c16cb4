"""Gets greedy replies from an OpenAI-compatible endpoint, and pays for each only once."""

import json
import math
import os
import re
import threading
import time
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Any

import openai

from knowsweep.errors import InputError
from knowsweep.io.artefacts import PAID, Artefact, ArtefactCache, Item
from knowsweep.llm.chat import Reply, SharedPrompt
from knowsweep.llm.layout import Layout
from knowsweep.llm.settings import Limits
from knowsweep.llm.spending import SpendingLog

LOG = "sent.jsonl"
_TEMPLATE_TOKENS = 100  # more than a chat template adds
_REASONING_TOKENS = 4000  # hidden reasoning counts against a reply's limit, and would leave it empty


def _reply_limit(body: dict[str, Any]) -> int:
    return int(body.get("max_tokens") or body["max_completion_tokens"])


@dataclass(frozen=True)
class _Request:
    prompt: SharedPrompt
    query: str
    layout: Layout | None


class Endpoint:
    def __init__(self, url: str, model: str, limits: Limits, log: Path, section: str = "teacher") -> None:
        self._url, self._model, self._limits = url, model, limits
        self._spending, self._cache = SpendingLog(log, limits.dollars, section), ArtefactCache()
        self._turn, self._next_start = threading.Lock(), 0.0
        self._stopping = threading.Event()
        self._refused: frozenset[str] = frozenset()  # the parameters that this model does not take

    def replies(
        self, prompt: SharedPrompt, queries: Sequence[str], layouts: Sequence[Layout] = ()
    ) -> list[Reply]:
        """With `layouts`, one for each query, the endpoint is asked for structured output.

        After a failure or an interruption nothing more is sent, and replies on their way are kept.
        """
        limits = self._limits
        requests = [_Request(prompt, *each) for each in zip_longest(queries, layouts)]
        # The client retries by itself, and honours Retry-After. The hook paces its retries too.
        http = openai.DefaultHttpxClient(follow_redirects=False, event_hooks={"request": [self._wait_turn]})
        key = os.environ.get("OPENAI_API_KEY") or "none"
        options: dict[str, Any] = {"max_retries": limits.retries, "timeout": limits.timeout_seconds}
        self._stopping.clear()
        with (
            openai.OpenAI(base_url=self._url, api_key=key, http_client=http, **options) as client,
            ThreadPoolExecutor(limits.concurrency) as pool,
        ):
            try:
                futures = [pool.submit(self._ask, client, each) for each in dict.fromkeys(requests)]
                for future in futures:
                    future.result()
            except openai.OpenAIError as error:
                raise InputError(f"{self._url} failed: {error} Replies so far are kept.") from None
            finally:
                self._stopping.set()
        return [Reply(**self._cache[self._paid(each)].facts) for each in requests]

    def _ask(self, client: Any, request: _Request) -> None:
        if self._stopping.is_set() or (paid := self._paid(request)) in self._cache:
            return
        try:
            self._cache[paid] = Item(asdict(self._complete(client, request)))
        except BaseException:
            self._stopping.set()
            raise

    def _complete(self, client: Any, request: _Request) -> Reply:
        """A server that names a parameter which it refuses is asked again without it."""
        while True:
            body = self._body(request, self._refused)
            try:
                return self._send(client, request, body)
            except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
                complaint = f"{error.code} {error}".lower()
                sampling = body.keys() & {"max_tokens", "stop", "temperature", "top_p"}
                if "response_format" in body and re.search("response_format|json_schema", complaint):
                    self._refused |= {"response_format"}
                elif error.param in sampling and "unsupported" in complaint:  # OpenAI's reasoning models
                    self._refused |= {error.param}
                else:
                    raise

    def _send(self, client: Any, request: _Request, body: dict[str, Any]) -> Reply:
        prompt, schema = (
            request.prompt,
            json.dumps(body["response_format"]) if "response_format" in body else "",
        )
        size = len(
            (prompt.system + prompt.opening + request.query + schema).encode()
        )  # a byte makes at most one token
        cost = most = self._limits.cost(size + _TEMPLATE_TOKENS, _reply_limit(body))
        self._spending.send(most, {"url": self._url, "body": body})
        try:
            response = client.chat.completions.create(**body)
            if usage := getattr(response, "usage", None):
                cost = self._limits.cost(usage.prompt_tokens, usage.completion_tokens)
        except (openai.APIStatusError, openai.APIConnectionError) as error:
            cost = most if isinstance(error, openai.APITimeoutError) else 0  # it may yet be billed
            raise
        finally:
            self._spending.settle(most, cost)
        if not getattr(response, "choices", None):
            raise InputError(f"{self._url} did not answer with a chat completion. Does it end in /v1?")
        choice = response.choices[0]
        text = (choice.message.content or "").partition(prompt.stop)[0]
        text = request.layout.as_text(text) if request.layout else text
        return Reply(text, choice.finish_reason == "stop" and bool(text.strip()))

    def _body(self, request: _Request, refused: Collection[str] = ()) -> dict[str, Any]:
        prompt = request.prompt
        sampling = {"temperature": 0, "top_p": 1, "max_tokens": prompt.max_tokens, "stop": [prompt.stop]}
        sampling |= {"response_format": request.layout.response_format()} if request.layout else {}
        sampling = {name: value for name, value in sampling.items() if name not in refused}
        if "max_tokens" in refused:
            sampling["max_completion_tokens"] = prompt.max_tokens + _REASONING_TOKENS
        return {"model": self._model, "messages": prompt.messages(request.query), **sampling}

    def _paid(self, request: _Request) -> Artefact:
        return Artefact(PAID, {"url": self._url.rstrip("/"), "body": self._body(request)})

    def _wait_turn(self, request: Any) -> None:
        """Spaces requests evenly. Providers reckon a request's tokens from its size and its limit, too."""
        limits = self._limits
        tokens = len(request.content) / 4 + _reply_limit(json.loads(request.content))
        gap = 60 * max(1 / limits.requests_per_minute, tokens / (limits.tokens_per_minute or math.inf))
        with self._turn:
            time.sleep(max(0, self._next_start - time.monotonic()))
            self._next_start = time.monotonic() + gap

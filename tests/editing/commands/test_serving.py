"""The chat endpoint, asked by the real OpenAI client on loopback."""

import asyncio
import os
import re
import shutil
import signal
import subprocess
from contextlib import asynccontextmanager
from pathlib import Path

import openai
import pytest
from aiohttp.test_utils import TestClient, TestServer
from transformers import AutoTokenizer

from knowsweep_editing.api import load
from knowsweep_editing.serving.app import MAX_REQUEST_BYTES, application
from knowsweep_editing.serving.replies import Replier
from tests.commands import BIN
from tests.harness import MEMORY_BASED, TINY
from tests.inline import command_line

PROMPT, TARGET, TOKEN = "Which drug treats gout?", "5 µg of rest", "a token of some length"
TEMPLATE = "{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}assistant:"


def user(text):
    return [{"role": "user", "content": text}]


@asynccontextmanager
async def served(model, token=None):
    async with (
        TestClient(TestServer(application(Replier(model, 24), "ward", token), host="127.0.0.1")) as raw,
        openai.AsyncOpenAI(base_url=str(raw.make_url("/v1")), api_key=token or "-", max_retries=0) as client,
    ):
        yield client, raw


@pytest.fixture(scope="module")
def chat(tiny_folders, tmp_path_factory):
    folder = shutil.copytree(tiny_folders["llama"], tmp_path_factory.mktemp("chat") / "model")
    tokenizer = AutoTokenizer.from_pretrained(folder)
    tokenizer.chat_template = TEMPLATE
    tokenizer.save_pretrained(folder)
    return load(folder)


def test_replies_are_the_edited_models_whole_or_streamed(chat):
    async def streamed(client, **request):
        stream = await client.chat.completions.create(
            model="ward", stream=True, stream_options={"include_usage": True}, **request
        )
        *chunks, last = [chunk async for chunk in stream]
        return (
            [each.choices[0].delta.content for each in chunks[:-1]],
            chunks[-1].choices[0].finish_reason,
            last.usage,
        )

    async def talk():
        async with served(chat) as (client, _):
            assert [each.id async for each in client.models.list()] == ["ward"]
            prompts = [PROMPT, "Why?", "What is the liver for?"]
            asked = (client.chat.completions.create(model="ward", messages=user(each)) for each in prompts)
            whole = await asyncio.gather(*asked)
            assert [each.choices[0].message.content for each in whole] == chat.ask_each(
                prompts, max_tokens=24
            )
            pieces, reason, usage = await streamed(client, messages=user(PROMPT))
            assert ("".join(pieces), reason, usage) == (TARGET, "stop", whole[0].usage) and len(pieces) > 3
            pieces, reason, _ = await streamed(client, messages=user(PROMPT), stop="g of")
            assert ("".join(pieces), reason) == ("5 µ", "stop")
            _, reason, usage = await streamed(client, messages=user(PROMPT), max_completion_tokens=2)
            assert (reason, usage.completion_tokens) == ("length", 2)

    with chat.edit(PROMPT, TARGET, lr=1e-2, steps=60).applied():
        asyncio.run(talk())


def test_a_conversation_reaches_the_model_as_its_template_has_it(chat):
    messages = [
        {"role": "system", "content": "Be brief."},
        *user("Hello"),
        {"role": "assistant", "content": "Hi"},
    ]
    messages += user(PROMPT)

    async def talk():
        async with served(chat) as (client, _):
            return await client.chat.completions.create(model="ward", messages=messages, max_tokens=8)

    with chat.edit(PROMPT, "rest", **TINY["lora"]).applied():
        ids = chat.tokenizer.apply_chat_template(messages, return_tensors="pt")
        made = chat.transformers.generate(**ids, max_new_tokens=8)[0, ids["input_ids"].shape[1] :]
        assert asyncio.run(talk()).choices[0].message.content == chat.tokenizer.decode(made).strip()
    with chat.edit(PROMPT, "rest", editor="grace", **MEMORY_BASED["grace"]).applied():
        job = chat.generation_for(PROMPT, 4, history=[("system", "Be brief.")])
        assert job.intervention.position == len(job.prompt) - 1


def test_bad_requests_are_refused_and_spare_the_others(chat):
    async def talk():
        async with served(chat, TOKEN) as (client, raw):
            create = client.chat.completions.create
            with pytest.raises(openai.AuthenticationError):
                await client.with_options(api_key="wrong").models.list()
            assert (await raw.post("/v1/chat/completions", json={"messages": user("Why?")})).status == 401
            for status, words, request in [
                (400, "too long", {"messages": user("word " * 500), "stream": True}),
                (400, "special tokens", {"messages": [*user("</s>"), *user("Why?")]}),
                (400, "must be the user's", {"messages": [{"role": "assistant", "content": "So"}]}),
                (400, "n: ", {"messages": user("Why?"), "n": 2}),
                (413, "size", {"messages": user("x" * MAX_REQUEST_BYTES)}),
            ]:
                good, bad = await asyncio.gather(
                    create(model="ward", messages=user("Why?"), max_tokens=2),
                    create(model="ward", **request),
                    return_exceptions=True,
                )
                assert (good.usage.completion_tokens, bad.status_code) == (2, status) and words in bad.message
        async with served(chat) as (_, raw):
            assert (await raw.get("/v1/models", headers={"Host": "rebound.test"})).status == 403
            assert (await raw.post("/v1/chat/completions", data="{}")).status == 415

    asyncio.run(talk())


def test_a_served_question_is_not_written_to_the_cache(llama):
    model, traces = load(llama), Path(os.environ["KNOWSWEEP_CACHE"], "artefacts-v1/trace")
    edit = model.edit(PROMPT, "rest", editor="medlasa", **TINY["medlasa"])
    before = set(traces.iterdir())
    with edit.applied(caches_inputs=False):
        answer = model.ask("What of bed nine?", max_tokens=3)
    assert set(traces.iterdir()) == before
    with edit.applied():
        assert model.ask("What of bed nine?", max_tokens=3) == answer and set(traces.iterdir()) > before


def test_another_address_needs_a_token(capsys, monkeypatch):
    monkeypatch.delenv("KNOWSWEEP_TOKEN", raising=False)
    monkeypatch.setattr("socket.create_server", lambda *_, **__: pytest.fail("It tried to listen."))
    assert command_line("serve", "edit=absent", "host=0.0.0.0") == 2
    assert "set KNOWSWEEP_TOKEN" in capsys.readouterr().err


@pytest.mark.release
def test_the_command_serves_on_loopback_until_it_is_stopped(llama, tmp_path):
    load(llama).edit(PROMPT, "rest", lr=1e-2, steps=40).save(tmp_path / "ward")
    command = [BIN / "knowsweep", "serve", f"edit={tmp_path}/ward", "port=0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as server:
        try:
            url = next(
                found[0] for line in server.stdout if (found := re.search(r"http://127.0.0.1:\S+", line))
            )
            reply = openai.OpenAI(base_url=url, api_key="-").chat.completions.create(
                model="ward", messages=user(PROMPT)
            )
        finally:
            server.send_signal(signal.SIGTERM)
        assert (reply.choices[0].message.content, server.stdout.read(), server.wait()) == ("rest", "", 0)

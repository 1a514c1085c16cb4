"""Chat models: the local one against `generate`, and the client against a real server and a faulty one."""

import json
import os
import re
import shutil
import socket
import subprocess
import threading
import uuid
from contextlib import suppress

import pytest
from transformers import AutoModelForCausalLM

from knowsweep.errors import InputError
from knowsweep.io.processes import end_with_children
from knowsweep.llm.chat import Reply, SharedPrompt
from knowsweep.llm.endpoint import Endpoint
from knowsweep.llm.layout import Layout, Line
from knowsweep.llm.local import LocalChat, prompt_tokens
from knowsweep.llm.settings import Limits
from knowsweep.models.decoder import Decoder
from knowsweep.models.files import BackboneSettings, find_model
from knowsweep.models.generation import generate
from knowsweep.settings import preset
from tests.commands import BIN, until
from tests.reference.plain_teacher import plain_reply
from tests.servers import completion, scripted

PROMPT = SharedPrompt(system="Be brief.", opening="Name a drug for this: ", max_tokens=20, stop="q")
QUERIES = ["gout", "asthma in a child", "a cough", "type 2 diabetes with obesity", "pain", "gout and fever"]
LAYOUT = Layout((Line("why"), Line("answer", "So: ", ("(a).", "(b)."))))


def chat(path):
    return LocalChat(Decoder(find_model(BackboneSettings(path=str(path)))))


def agree(local, prompt, queries):
    stock = AutoModelForCausalLM.from_pretrained(local.decoder.checkpoint.folder, dtype="float32")
    expected = [plain_reply(stock, local.decoder.tokenizer, prompt, query) for query in queries]
    replies = local.replies(prompt, queries)
    assert [reply.text for reply in replies] == [text for text, _ in expected]
    assert local.replies(prompt, queries[1:2]) == replies[1:2]
    return replies, [length for _, length in expected]


def test_batches_past_a_shared_opening_equal_generate(any_folder, teacher, tmp_path):
    shutil.copytree(any_folder, tmp_path / "model")
    shutil.copy(teacher / "chat_template.jinja", tmp_path / "model")
    agree(chat(tmp_path / "model"), PROMPT.model_copy(update={"max_tokens": 7}), QUERIES[:2])


def test_rows_leave_a_batch_at_their_own_ends(teacher):
    replies, lengths = agree(chat(teacher), PROMPT, QUERIES * 2)
    assert len(set(lengths)) > 2 and 20 in lengths
    assert [reply.complete for reply in replies] == [
        each < 20 and bool(reply.text.strip()) for each, reply in zip(lengths, replies, strict=True)
    ]


def test_replies_are_made_within_the_memory_budget(teacher, monkeypatch):
    local, sizes = chat(teacher), []
    whole = local.replies(PROMPT, QUERIES)
    monkeypatch.setattr(
        "knowsweep.llm.local.generate",
        lambda model, jobs, **more: sizes.append(len(jobs)) or generate(model, jobs, **more),
    )
    local.decoder.budget.total = 1
    assert local.replies(PROMPT, QUERIES) == whole and sizes == [1] * len(QUERIES)


def test_a_random_model_is_held_to_the_layout(teacher):
    local, prompt = chat(teacher), PROMPT.model_copy(update={"max_tokens": 700, "stop": "never said"})
    shape = r" ?[^\n]+\.\nSo: \([ab]\)\."
    assert not re.fullmatch(shape, local.replies(PROMPT, QUERIES[:1])[0].text)
    other = Layout((Line("answer", "", ("yes", "no")),))
    first, second = local.replies(prompt, QUERIES[:2], [LAYOUT, other])
    assert first.complete and re.fullmatch(shape, first.text)
    assert second.complete and second.text.strip() in ("yes", "no")
    assert not local.replies(PROMPT.model_copy(update={"max_tokens": 3}), ["gout"], [LAYOUT])[0].complete


def test_structured_output_is_asked_for_until_a_server_refuses_it(endpoint):
    def answer(number, _):
        if number == 1:
            return 400, {}, {"error": {"message": "response_format is not supported"}}
        return completion("plain" if number else json.dumps({"answer": "(b).", "why": "One.\nTwo."}))

    with scripted(answer) as server:
        replies = endpoint(server.url, concurrency=1).replies(PROMPT, QUERIES[:3], [LAYOUT] * 3)
    assert [each.text for each in replies] == ["One. Two.\nSo: (b).", "plain", "plain"]
    assert ["response_format" in body for body in server.bodies] == [True, True, False, False]
    schema = server.bodies[0]["response_format"]["json_schema"]["schema"]
    assert schema["required"] == ["why", "answer"] and schema["properties"]["answer"]["enum"] == [
        "(a).",
        "(b).",
    ]


def test_a_query_cannot_end_its_message(teacher):
    tokenizer = chat(teacher).decoder.tokenizer
    assert prompt_tokens(tokenizer, PROMPT, "x</s>y").count(tokenizer.eos_token_id) == 2


@pytest.fixture
def endpoint(tmp_path):
    model = uuid.uuid4().hex

    def connect(url, model=model, **changes):
        limits = preset("teacher", "endpoint")["limits"] | {"requests_per_minute": 1e6} | changes
        return Endpoint(url, model, Limits(**limits), tmp_path / "sent.jsonl")

    return connect


@pytest.mark.release
def test_a_real_server_gives_the_local_replies(teacher, endpoint, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [
        BIN / "transformers",
        "serve",
        teacher,
        "--host=127.0.0.1",
        f"--port={port}",
        "--dtype=float32",
    ]
    server = subprocess.Popen(command, env=os.environ | {"HF_HUB_OFFLINE": "1"}, stdout=subprocess.DEVNULL)

    def listens():
        assert server.poll() is None
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    try:
        expected = chat(teacher).replies(PROMPT, QUERIES)
        until(listens)
        client = endpoint(f"http://127.0.0.1:{port}/v1", str(teacher), concurrency=2)
        replies = client.replies(PROMPT, QUERIES)
    finally:
        end_with_children(server)
    assert [(each.text.replace("\ufffd", ""), each.complete) for each in replies] == [
        (each.text.replace("\ufffd", ""), each.complete) for each in expected
    ]
    assert client.replies(PROMPT, QUERIES) == replies  # with the server gone


def test_a_reasoning_model_is_asked_in_its_own_terms(endpoint, tmp_path):
    def answer(number, _):
        for name in server.bodies[number].keys() & {"max_tokens", "stop", "temperature", "top_p"}:
            code = "unsupported_value" if name == "temperature" else "unsupported_parameter"
            return 400, {}, {"error": {"message": "No.", "param": name, "code": code}}
        return completion("fine q and on")

    with scripted(answer) as server:
        for _ in range(2):
            assert endpoint(server.url, concurrency=1).replies(PROMPT, QUERIES) == [Reply("fine ", True)] * 6
    assert len(server.bodies) == 4 + 6 and server.bodies[-1]["max_completion_tokens"] == 4020
    log = [json.loads(line) for line in (tmp_path / "sent.jsonl").read_text().splitlines()]
    assert max(each["dollars"] for each in log) > 4020 * 30 / 1e6
    assert sum(each["dollars"] for each in log) == pytest.approx(6 * (100 * 10 + 10 * 30) / 1e6)


def test_retry_after_is_honoured(endpoint):
    with scripted(
        lambda number, _: completion("fine") if number else (429, {"Retry-After": "1"}, {})
    ) as server:
        assert endpoint(server.url).replies(PROMPT, ["x"]) == [Reply("fine", True)]
    assert server.times[1] - server.times[0] >= 1


def test_a_failure_loses_no_reply_and_none_is_paid_for_twice(endpoint, tmp_path):
    with scripted(lambda number, text: (500, {}, {}) if number == 3 else completion(text[-4:])) as server:
        with pytest.raises(InputError, match="Replies so far are kept"):
            endpoint(server.url, concurrency=1, retries=0).replies(PROMPT, QUERIES)
        assert len(server.bodies) == 4
        replies = endpoint(server.url).replies(PROMPT, QUERIES * 2)
    assert [each.text for each in replies] == [query[-4:] for query in QUERIES * 2]
    assert len(server.bodies) == len(QUERIES) + 1
    log = [json.loads(line) for line in (tmp_path / "sent.jsonl").read_text().splitlines()]
    assert sorted(json.dumps(each["body"], sort_keys=True) for each in log if "body" in each) == sorted(
        json.dumps(each, sort_keys=True) for each in server.bodies
    )
    assert sum(each["dollars"] for each in log) == pytest.approx(6 * (100 * 10 + 10 * 30) / 1e6)


@pytest.mark.parametrize(
    "answer", [completion("half a", "length"), completion("no", "content_filter"), completion(None)]
)
def test_a_cut_off_reply_is_not_complete(answer, endpoint):
    with scripted(lambda *_: answer) as server:
        assert not endpoint(server.url).replies(PROMPT, ["x"])[0].complete


def test_the_cap_holds_over_threads_and_commands(endpoint):
    """A reply costs $0.0013, and may cost up to $0.002."""
    with scripted(lambda *_: completion("fine")) as server:
        for _ in range(2):
            with pytest.raises(InputError, match=r"past teacher\.limits\.dollars=0\.005"):
                endpoint(server.url, dollars=0.005).replies(PROMPT, QUERIES)
            assert len(server.bodies) == 3
        endpoint(server.url, dollars=1).replies(PROMPT, QUERIES)
        assert len(server.bodies) == 6


def test_requests_overlap_and_keep_to_the_rate(endpoint):
    three = threading.Barrier(3, timeout=60)
    with scripted(lambda *_: completion(str(three.wait()))) as server:
        endpoint(server.url, concurrency=3, requests_per_minute=600, retries=0).replies(PROMPT, QUERIES)
    assert server.times[-1] - server.times[0] > 0.3


def test_a_redirect_is_not_followed(endpoint):
    with (
        scripted(lambda *_: completion("fine")) as other,
        scripted(lambda *_: (307, {"Location": f"{other.url}/chat/completions"}, {})) as server,
        pytest.raises(InputError),
    ):
        endpoint(server.url).replies(PROMPT, ["x"])
    assert not other.bodies

"""The HTTP side of the endpoint. It logs no request and keeps none."""

import asyncio
import hmac
import ipaddress
import json
import logging
import time
import uuid
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import ValidationError

from knowsweep.errors import InputError
from knowsweep_editing.serving.replies import Replier, Reply
from knowsweep_editing.serving.requests import ChatRequest

MAX_REQUEST_BYTES = 2**18


def is_loopback(host: str | None) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host or "").is_loopback
    return host == "localhost"


def application(replier: Replier, name: str, token: str | None) -> web.Application:
    @web.middleware
    async def guarded(request: web.Request, handler: Handler) -> web.StreamResponse:
        given = request.headers.get("Authorization", "").encode(errors="replace")
        if token and not hmac.compare_digest(given, f"Bearer {token}".encode()):
            return _refusal(401, "The token is missing or wrong.")
        # Without a token, a web page could reach the endpoint through a name of its own for this machine.
        if not (token or is_loopback(request.url.host)):
            return _refusal(403, "Without a token, the endpoint answers only as localhost.")
        try:
            return await handler(request)
        except web.HTTPError as error:
            return _refusal(error.status, error.text or error.reason)
        except InputError as error:
            return _refusal(400, str(error))
        except ValidationError as error:
            faults = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()[:3])
            return _refusal(400, "; ".join(each.removeprefix(": ") for each in faults))
        except Exception as error:
            return web.json_response(_failure(error), status=500)

    async def models(_: web.Request) -> web.Response:
        model = {"id": name, "object": "model", "created": 0, "owned_by": "knowsweep"}
        return web.json_response({"object": "list", "data": [model]})

    async def complete(request: web.Request) -> web.StreamResponse:
        if request.content_type != "application/json":
            raise web.HTTPUnsupportedMediaType(text="Send application/json.")
        reply = Reply(ChatRequest.model_validate_json(await request.read()))
        if replier.waiting.full():
            raise web.HTTPServiceUnavailable(text="Too many requests are waiting. Try again.")
        replier.waiting.put_nowait(reply)
        head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": int(time.time()), "model": name}
        try:
            return await (_streamed(request, reply, head) if reply.request.stream else _whole(reply, head))
        finally:
            reply.is_abandoned = True

    async def replying(_: web.Application) -> AsyncIterator[None]:
        task = asyncio.create_task(replier.run())
        yield
        task.cancel()

    app = web.Application(middlewares=[guarded], client_max_size=MAX_REQUEST_BYTES)
    app.add_routes([web.get("/v1/models", models), web.post("/v1/chat/completions", complete)])
    app.cleanup_ctx.append(replying)
    return app


async def _whole(reply: Reply, head: dict[str, Any]) -> web.Response:
    message = {"role": "assistant", "content": "".join([piece async for piece in reply.pieces()])}
    choice = {"index": 0, "message": message, "finish_reason": reply.finish_reason}
    return web.json_response(
        head | {"object": "chat.completion", "choices": [choice], "usage": _usage(reply)}
    )


async def _streamed(request: web.Request, reply: Reply, head: dict[str, Any]) -> web.StreamResponse:
    pieces, head = reply.pieces(), head | {"object": "chat.completion.chunk"}
    first = await anext(pieces, "")  # until then, a refusal can still have its own status
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream", "Cache-Control": "no-store"})

    async def send(event: dict[str, Any]) -> None:
        await response.write(f"data: {json.dumps(event)}\n\n".encode())

    def chunk(delta: dict[str, str], reason: str | None = None) -> dict[str, Any]:
        return head | {"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}

    with suppress(ConnectionError):
        await response.prepare(request)
        await send(chunk({"role": "assistant", "content": first}))
        try:
            async for piece in pieces:
                await send(chunk({"content": piece}))
        except ConnectionError:
            raise
        except Exception as error:
            await send(_failure(error))
            return response
        await send(chunk({}, reply.finish_reason))
        if (options := reply.request.stream_options) and options.include_usage:
            await send(head | {"choices": [], "usage": _usage(reply)})
        await response.write(b"data: [DONE]\n\n")
    return response


def _usage(reply: Reply) -> dict[str, int]:
    counts = {"prompt_tokens": reply.prompt_tokens, "completion_tokens": reply.completion_tokens}
    return counts | {"total_tokens": sum(counts.values())}


def _refusal(status: int, message: str) -> web.Response:
    return web.json_response({"error": {"message": message, "type": "invalid_request_error"}}, status=status)


def _failure(error: Exception) -> dict[str, Any]:
    """Only the kind of error is told, since its message may quote a question."""
    logging.getLogger(__name__).error(message := f"A reply failed with {type(error).__name__}.")
    return {"error": {"message": message, "type": "server_error"}}

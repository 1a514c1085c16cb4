"""`knowsweep serve`: an OpenAI-compatible chat endpoint for a saved edit."""

import os
import socket
from typing import Annotated

from aiohttp import web
from pydantic import Field, PositiveInt

from knowsweep.errors import InputError
from knowsweep.secrets import SERVING_TOKEN
from knowsweep.settings import Config
from knowsweep_editing.commands.saved import SavedEditCommand
from knowsweep_editing.serving.app import application, is_loopback
from knowsweep_editing.serving.replies import Replier

_SHORTEST_TOKEN = 16


class ServeCommand(SavedEditCommand):
    host: str
    port: Annotated[int, Field(ge=0, le=65535)]
    max_tokens: PositiveInt


def serve(config: Config) -> None:
    command, token = ServeCommand.parse(config), os.environ.get(SERVING_TOKEN) or None
    host = command.host
    if not (token or is_loopback(host)):
        raise InputError(f"host={host} can be reached from other machines, so set {SERVING_TOKEN} first.")
    if token and len(token) < _SHORTEST_TOKEN:
        raise InputError(f"{SERVING_TOKEN} must have at least {_SHORTEST_TOKEN} characters.")
    family, shown = (socket.AF_INET6, f"[{host}]") if ":" in host else (socket.AF_INET, host)
    try:
        listener = socket.create_server((host, command.port), family=family)
    except OSError as error:
        raise InputError(f"Cannot listen on host={host} and port={command.port}: {error}") from None
    with listener:
        model = command.load_model()
        with model.load_edit(command.edit).applied(caches_inputs=False):
            app = application(Replier(model, command.max_tokens), command.edit.stem, token)
            print(f"Serving {command.edit} at http://{shown}:{listener.getsockname()[1]}/v1", flush=True)
            web.run_app(app, sock=listener, print=None, access_log=None, handler_cancellation=True)

"""Keeps tokens, which reach a run only through the environment, out of what it writes."""

import os
import re

from knowsweep.errors import InputError
from knowsweep.settings import Config, flatten

SERVING_TOKEN = "KNOWSWEEP_TOKEN"
_VARIABLES = (
    SERVING_TOKEN,
    "HF_TOKEN",
    "HUGGING_FACE_HUB_TOKEN",
    "WANDB_API_KEY",
    "RAY_AUTH_TOKEN",
    "OPENAI_API_KEY",
)
_SHORTEST = 8  # a placeholder such as "none" is no secret, and would match ordinary text
_PASSWORD_IN_URL = re.compile(r"(?<=://)[^/@\s]+:[^/@\s]+(?=@)")


def redacted(text: str) -> str:
    for name in _VARIABLES:
        if len(secret := os.environ.get(name, "")) >= _SHORTEST:
            text = text.replace(secret, f"<{name}>")
    return _PASSWORD_IN_URL.sub("<password>", text)


def refuse_secrets(config: Config) -> None:
    if redacted(text := repr(config)) != text:
        key = next(key for key, value in flatten(config).items() if redacted(repr(value)) != repr(value))
        raise InputError(
            f"{key} holds a token or password, and settings are saved and logged. "
            "Leave secrets in the environment only."
        )

"""The inputs that all artefacts of a trial share."""

from knowsweep.settings import Settings
from knowsweep_editing.data.encoding import TextSettings


class Setup(Settings):
    backbone: str  # its fingerprint
    text: TextSettings
    seed: int

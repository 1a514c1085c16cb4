import pytest

from knowsweep_editing.evaluation import scoring
from tests.reference import plain_editing


@pytest.fixture
def brief(monkeypatch):
    """Generation takes most of a tiny trial's time, and its later tokens show nothing new."""
    for module in (scoring, plain_editing):
        monkeypatch.setattr(module, "FLUENCY_TOKENS", 32)
        monkeypatch.setattr(module, "ANSWER_SLACK_TOKENS", 3)
    monkeypatch.setattr(scoring, "SHORT_ANSWER_TOKENS", 6)

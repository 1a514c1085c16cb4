import pytest

from knowsweep_editing.data.cases import Prompt
from knowsweep_editing.data.subjects import locate_subject


@pytest.mark.parametrize(
    ("text", "own", "of_edit", "span", "route"),
    [
        ("ironic iron", "Iron", None, (7, 11), "given"),
        ("Is it ironic?", "iron", None, (6, 10), "given"),
        ("A fact: the fact", "fact", None, (12, 16), "given"),
        ("Is VITAMIN  C (oral) safe?", None, "vitamin C (oral)", (3, 20), "edit"),
        ("Is it ironic?", None, "iron", None, "guessed"),
        ("Is Me\u0301nie\u0300re\u2019s rare?", "Ménière's", None, (3, 14), "given"),
        ("Is Ménière's rare?", "Me\u0301nie\u0300re\u2019s", None, (3, 12), "given"),
        ("दिली दिल", None, "दिल", (5, 8), "edit"),
        ("A fact: none", None, "fact", None, "guessed"),
    ],
)
def test_locating_a_subject(text, own, of_edit, span, route):
    assert locate_subject(Prompt(text=text, subject=own), of_edit, "A fact:") == (span, route)

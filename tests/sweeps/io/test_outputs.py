import pytest

from knowsweep.errors import InputError
from knowsweep.io.outputs import write_outputs


def test_only_a_file_that_the_user_named_or_that_we_wrote_is_replaced(write, tmp_path):
    named, beside = write("page.html", "theirs"), tmp_path / "page.md"
    for content in (b"first", b"second"):
        write_outputs({named: content, beside: content}, named)
        assert named.read_bytes() == beside.read_bytes() == content
    with pytest.raises(InputError, match=r"would overwrite .*page\.html"):
        write_outputs({named: b"third"})
    beside.write_text("changed")
    with pytest.raises(InputError, match=r"would overwrite .*page\.md"):
        write_outputs({named: b"third", beside: b"third"}, named)
    assert named.read_bytes() == b"second"

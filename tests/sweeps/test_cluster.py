import pytest

from knowsweep.cluster.local import share_out
from knowsweep.errors import InputError
from knowsweep.task import Resident


@pytest.mark.parametrize(
    ("machine", "resident", "workers", "expected"),
    [
        ({"CPU": 8}, Resident(None, cpus=2, gpus=1), None, (4, 2, 0)),
        ({"CPU": 8}, Resident(None, host_bytes=10**15), None, (1, 8, 0)),
        ({"CPU": 60}, Resident(None), None, (5, 12, 0)),
        ({"CPU": 2}, Resident(None), 3, (3, 0.666, 0)),
        ({"CPU": 16, "GPU": 8}, Resident(None, gpus=2), None, (4, 4, 2)),
    ],
)
def test_the_machine_is_shared_out(machine, resident, workers, expected):
    assert share_out(machine, [resident], workers, shards=5) == expected


def test_a_request_that_can_never_be_met_is_refused():
    with pytest.raises(InputError, match="more than the 2 here"):
        share_out({"CPU": 8, "GPU": 2}, [Resident(None, gpus=1)], 3, shards=5)

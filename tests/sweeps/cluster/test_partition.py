"""Three Ray nodes, each in a network namespace of its own, on a bridge that leads nowhere else."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from knowsweep.cluster.session import QUIET, fresh_token, private_home
from tests.commands import BIN, UNSTARVED, until

pytestmark = [
    pytest.mark.release,
    pytest.mark.skipif(not shutil.which("ip") or os.geteuid(), reason="needs iproute2, and root"),
]

START = """
mount -t tmpfs none /run; ip link add name hub type bridge; ip link set hub up
for n in 1 2 3; do
    ip netns add n$n; ip link add name link$n type veth peer name eth netns n$n
    ip link set link$n master hub up
    ip -n n$n addr add 192.0.2.$n/24 dev eth; ip -n n$n link set eth up; ip -n n$n link set lo up
    role="--address=192.0.2.1:6379 --num-cpus=1"
    [ $n = 1 ] && role="--head --include-dashboard=false --num-cpus=0"
    ip netns exec n$n "$0" start $role --node-ip-address=192.0.2.$n --object-store-memory=100000000
done
touch started; while :; do sleep 1; done
"""


@pytest.fixture
def nodes():
    with tempfile.TemporaryDirectory(dir="/tmp") as state, private_home() as home:
        variables = QUIET | UNSTARVED | fresh_token() | {"RAY_TMPDIR": state}
        # A silent node is otherwise given up only after about a minute.
        checks = {"RAY_health_check_timeout_ms": "3000", "RAY_health_check_failure_threshold": "3"}
        apart = ["unshare", "--net", "--mount-proc", "--pid", "--kill-child"]
        holder = subprocess.Popen(
            [*apart, "sh", "-ec", START, BIN / "ray"], cwd=state, env=os.environ | variables | checks | home
        )
        try:
            until(lambda: holder.poll() is not None or Path(state, "started").exists(), 240)
            (first,) = psutil.Process(holder.pid).children()
            inside = ["nsenter", f"--target={first.pid}", "--net", "--mount", "--pid"]
            yield SimpleNamespace(inside=inside, environment=variables)
        finally:
            holder.kill()
            holder.wait()


def test_cutting_a_nodes_link_loses_nothing(sweeps, other_sweeps, nodes):
    head = [*nodes.inside, f"--wdns={sweeps.folder}", "ip", "netns", "exec", "n1"]
    settings = ["x=range(0,12)", "sleep=1", "cluster=ray", "cluster.address=192.0.2.1:6379"]
    command = sweeps.start(*settings, environment=nodes.environment, prefix=head)
    until(
        lambda: len({each["node"] for each in sweeps.diary("done")}) == 2 or command.popen.poll() is not None
    )
    subprocess.run([*nodes.inside, "ip", "link", "set", "link3", "down"], check=True)
    assert "A worker died" in command.finish().stderr
    assert other_sweeps.run("x=range(0,12)")
    assert sweeps.rows("x", "status", "cases", "score") == other_sweeps.rows("x", "status", "cases", "score")

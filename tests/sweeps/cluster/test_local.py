"""Real processes on a private Ray instance."""

import ipaddress
import os
import re
import shlex
import shutil
import subprocess

import pytest

from knowsweep.errors import InputError
from tests import chaos
from tests.commands import ROOT, TOY, knowsweep, rows, until

pytestmark = pytest.mark.release


def test_random_kills_lose_nothing_and_leave_nothing(tmp_path):
    kills, _ = chaos.survive(tmp_path, seed=0, trials=24, lives=3, workers_each=1)
    assert set(kills) == {"worker", "SIGKILL", "SIGTERM", "SIGINT"}


def test_a_trial_that_hangs_or_kills_its_workers_fails_alone(sweeps):
    grid = ["fault=die,hang,null", "cases=1"]
    driver = sweeps.start(*grid, "limits.job_minutes=0.1", "limits.worker_deaths=2", "workers=2")
    until(sweeps.diary)
    with pytest.raises(InputError, match="Another knowsweep"):
        sweeps.run(*grid)
    driver.finish(1)
    assert sweeps.rows("status", "error") == [
        ("failed", "Its worker died 2 times, perhaps out of memory."),
        ("failed", "A job ran past limits.job_minutes=0.1 and was stopped."),
        ("complete", ""),
    ]
    until(lambda: not driver.family(), 60)


def test_the_manuals_own_task_runs_and_stays_on_loopback(tmp_path):
    if not shutil.which("strace") or subprocess.run(["unshare", "-rn", "true"]).returncode:
        pytest.skip("needs strace and network namespaces")
    page = (ROOT / "docs/guides/write-a-task.md").read_text()
    for name, content in re.findall(r"```\w+\n# (\S+)\n(.*?)```", page, re.DOTALL):
        (tmp_path / name).write_text(content)
    command = shlex.split(re.search(r"^PYTHONPATH=\. knowsweep (.*)", page, re.MULTILINE)[1])
    # The namespace has a routable address and a default route, so Ray could choose them, but leads nowhere.
    network = (
        "ip link set lo up && ip link add name va type veth peer name vb && ip addr add 192.0.2.1/24 dev va"
    )
    network += " && ip link set va up && ip link set vb up && ip route add default dev va"
    trace = [
        "strace",
        "-f",
        "--seccomp-bpf",
        "-qq",
        "-e",
        "trace=bind,connect,sendto,sendmsg,sendmmsg,execve",
        "-v",
        "-s",
        "80",
        "-o",
        "trace",
    ]
    prefix = ["unshare", "-rn", "sh", "-c", f'{network} && exec "$@"', "sh", *trace]
    path = os.pathsep.join([".", os.environ.get("PYTHONPATH", ".")])
    done = knowsweep(tmp_path, *command, environment={"PYTHONPATH": path}, prefix=prefix)

    results = rows(tmp_path / "runs/fit")
    (winner,) = [row for row in results if row["standing"] == "winner"]
    assert abs(float(winner["slope"]) - 3) < 0.5
    assert "pruned" in {row["status"] for row in results}
    assert "Winner" in done.stdout

    calls = (tmp_path / "trace").read_text()
    addresses = set(re.findall(r'(?:inet_addr\(|AF_INET6, )"([^"]+)"', calls))
    assert addresses
    for address in map(ipaddress.ip_address, addresses):
        assert (getattr(address, "ipv4_mapped", None) or address).is_loopback
    (gcs,) = [line for line in calls.splitlines() if re.search(r'execve\("\S+/gcs_server"', line)]
    assert '"RAY_AUTH_MODE=token"' in gcs


def test_one_members_error_fails_its_trial_and_frees_its_group(tmp_path):
    knowsweep(tmp_path, *TOY, "task=tests.toy.Pair", "x=0,2", "workers=2", "out=run", code=1)
    found = [(row["status"], row["error"], row["score"]) for row in rows(tmp_path / "run")]
    assert found == [("failed", "ValueError: unlucky", ""), ("complete", "", "0.0")]

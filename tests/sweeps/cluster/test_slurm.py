"""A real Slurm with two nodes on one host, in namespaces of its own whose network leads nowhere."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from knowsweep.cluster.slurm import job_script
from knowsweep.config.cluster import Slurm
from tests.commands import TOY, knowsweep, until

pytestmark = pytest.mark.skipif(not shutil.which("slurmd") or os.geteuid(), reason="needs Slurm, and root")

CONFIG = """
ClusterName=test
SlurmctldHost=box(192.0.2.1)
AuthType=auth/munge
AuthInfo=socket={state}/munge.socket,cred_expire=5
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
StateSaveLocation={state}
SlurmdSpoolDir={state}/%n
SlurmctldPidFile={state}/control.pid
SlurmdPidFile={state}/%n.pid
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1,batch_sched_delay=0
NodeName=n1 NodeHostname=box NodeAddr=192.0.2.1 Port=7001 CPUs=1 RealMemory=8000
NodeName=n2 NodeHostname=box NodeAddr=192.0.2.1 Port=7002 CPUs=1 RealMemory=8000
PartitionName=main Nodes=ALL Default=YES
"""
# As on Debian, the host's own name is a loopback address. Its first interface is not the cluster's.
START = """
hostname box; echo '127.0.0.1 localhost\n127.0.1.1 box' > hosts; mount --bind hosts /etc/hosts
ip link set lo up; ip link add name va type veth peer name vb; ip addr add 192.0.2.1/24 dev va
ip addr add 198.51.100.1/24 dev vb; ip link set va up; ip link set vb up
echo 53000 60000 > /proc/sys/net/ipv4/ip_local_port_range
head -c 64 /dev/urandom > key; chmod 600 key
munged --force --key-file=$PWD/key --socket=$PWD/munge.socket --pid-file=$PWD/munge.pid \
    --log-file=$PWD/munge.log --seed-file=$PWD/seed
slurmctld; slurmd -N n1; slurmd -N n2
touch started; while :; do sleep 1; done
"""


@pytest.fixture(scope="module")
def slurm():
    with tempfile.TemporaryDirectory(dir="/tmp") as state:
        Path(state, "slurm.conf").write_text(CONFIG.format(state=state))
        variables = {"SLURM_CONF": f"{state}/slurm.conf"}
        apart = ["unshare", "--net", "--uts", "--mount-proc", "--pid", "--kill-child"]
        holder = subprocess.Popen([*apart, "sh", "-ec", START], cwd=state, env=os.environ | variables)
        try:
            until(Path(state, "started").exists, 30)
            (first,) = psutil.Process(holder.pid).children()
            inside = ["nsenter", f"--target={first.pid}", "--net", "--uts", "--mount", "--pid"]
            yield SimpleNamespace(inside=inside, environment=variables, first=first)
        finally:
            holder.kill()
            holder.wait()


def test_a_node_without_the_submitting_python_says_so(sweeps, slurm, monkeypatch):
    monkeypatch.setattr(sys, "executable", "/no/such/.venv/bin/python")
    script = job_script([], Slurm(kind="slurm", nodes=2, cpus=1, minutes=1), sweeps.out)
    (sweeps.out / ".job").mkdir(parents=True)
    sbatch = [*slurm.inside, f"--wdns={sweeps.folder}", "sbatch"]
    subprocess.run(sbatch, input=script, text=True, env=os.environ | slurm.environment, check=True)
    assert until(lambda: [file.read_text() for file in sweeps.out.glob(".job/exit-code")]) == ["2"]
    log = (sweeps.out / ".job/log").read_text()
    assert all(f"node {name} cannot run /no/such/.venv/bin/python" in log for name in ("n1", "n2"))


@pytest.mark.release
def test_a_job_spans_its_nodes_and_resumes_after_a_requeue(sweeps, slurm):
    out = sweeps.folder / "it's 100%j $(touch hacked)"
    environment = slurm.environment | {"HF_TOKEN": "hf_notarealtoken"}
    prefix = [*slurm.inside, f"--wdns={sweeps.folder}"]

    def run(*arguments, code=0):
        return knowsweep(sweeps.folder, *arguments, code=code, environment=environment, prefix=prefix).stdout

    submit = ["submit", *TOY, *sweeps.settings[1:], f'out="{out}"', "x=range(0,10)", "sleep=0.6"]
    submit += ["cluster=slurm", "cluster.nodes=2", "cluster.cpus=1", "cluster.gpus=0", "cluster.memory_gb=5"]
    run(*submit, "cluster.partition=nowhere", code=2)
    job = run(*submit).split()[2].rstrip(".")
    until(lambda: len({entry["node"] for entry in sweeps.diary("done")}) == 2)
    assert "RUNNING" in run("status", out)

    family = set(slurm.first.children(recursive=True))
    processes = [each for each in psutil.process_iter(["cmdline"]) if each in family]  # some end meanwhile
    (driver,) = [each for each in processes if (each.info["cmdline"] or [])[2:4] == ["-m", "knowsweep"]]
    assert driver.environ()["HF_TOKEN"] == "hf_notarealtoken"
    secrets = (driver.environ()["RAY_AUTH_TOKEN"], "hf_notarealtoken")
    command_lines = subprocess.check_output([*prefix, "ps", "-eww", "-o", "args"], text=True)
    assert driver.environ()["RAY_ADDRESS"].startswith("192.0.2.1:")
    assert set(re.findall(r"--node_ip_address=(\S+)", command_lines)) == {"192.0.2.1"}
    assert set(re.findall(r"--object_store_memory=(\d+)", command_lines)) == {str(int(0.3 * 5 * 2**30))}
    # Another job on the node would want the same fixed ports. The system hands out those from 53000.
    sockets = subprocess.check_output([*prefix, "ss", "-Hltnp"], text=True).splitlines()
    ports = [int(line.split()[3].rpartition(":")[2]) for line in sockets if "slurm" not in line]
    assert min(ports) >= 53000, sockets

    # What Slurm does shortly before the time limit.
    subprocess.run(
        [*prefix, "scancel", "--batch", "--signal=USR1", job], env=os.environ | environment, check=True
    )
    until((out / ".job/exit-code").exists, 180)
    until(lambda: "COMPLETED" in run("status", out), 30)
    log = run("logs", out)
    assert "REQUEUE" in log
    sweeps.out = out
    assert sweeps.rows("x", "status") == [(str(x), "complete") for x in range(10)]
    assert len({entry["node"] for entry in sweeps.diary("done")}) == 4
    assert len(sweeps.diary("done")) <= 30 + 2
    written = command_lines + "".join(file.read_text() for file in out.rglob("*") if file.is_file())
    assert not any(secret in written for secret in secrets)
    assert not (sweeps.folder / "hacked").exists()
    assert "ray" not in subprocess.check_output([*prefix, "ps", "-e", "-o", "comm"], text=True)

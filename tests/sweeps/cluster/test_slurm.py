"""A real Slurm with two nodes on one host, in namespaces of its own whose network leads nowhere."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from tests.commands import TOY, knowsweep, until

pytestmark = pytest.mark.skipif(not shutil.which("slurmd") or os.geteuid(), reason="needs Slurm, and root")

CONFIG = """
ClusterName=test
SlurmctldHost=box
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
NodeName=n1 NodeHostname=box Port=7001 CPUs=1 RealMemory=8000
NodeName=n2 NodeHostname=box Port=7002 CPUs=1 RealMemory=8000
PartitionName=main Nodes=ALL Default=YES
"""
START = """
hostname box; echo '127.0.0.1 localhost\n192.0.2.1 box' > hosts; mount --bind hosts /etc/hosts
ip link set lo up; ip link add name va type veth peer name vb; ip addr add 192.0.2.1/24 dev va
ip link set va up; ip link set vb up
head -c 64 /dev/urandom > key; chmod 600 key
munged --force --key-file=$PWD/key --socket=$PWD/munge.socket --pid-file=$PWD/munge.pid \
    --log-file=$PWD/munge.log --seed-file=$PWD/seed
slurmctld; slurmd -N n1; slurmd -N n2
touch started; while :; do sleep 1; done
"""


@pytest.fixture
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


def test_a_job_spans_its_nodes_and_resumes_after_a_requeue(sweeps, slurm):
    out = sweeps.folder / "it's 100%j $(touch hacked)"
    environment = slurm.environment | {"HF_TOKEN": "hf_notarealtoken"}
    prefix = [*slurm.inside, f"--wdns={sweeps.folder}"]

    def run(*arguments, code=0):
        return knowsweep(sweeps.folder, *arguments, code=code, environment=environment, prefix=prefix).stdout

    submit = ["submit", *TOY, *sweeps.settings[1:], f'out="{out}"', "x=range(0,10)", "sleep=0.6"]
    submit += ["cluster=slurm", "cluster.nodes=2", "cluster.cpus=1", "cluster.gpus=0"]
    run(*submit, "cluster.partition=nowhere", code=2)
    job = run(*submit).split()[2].rstrip(".")
    until(lambda: len({entry["node"] for entry in sweeps.diary("done")}) == 2)
    assert "RUNNING" in run("status", out)

    processes = slurm.first.children(recursive=True)
    (driver,) = [each for each in processes if each.cmdline()[2:4] == ["-m", "knowsweep"]]
    assert driver.environ()["HF_TOKEN"] == "hf_notarealtoken"
    secrets = (driver.environ()["RAY_AUTH_TOKEN"], "hf_notarealtoken")
    command_lines = subprocess.check_output([*prefix, "ps", "-eww", "-o", "args"], text=True)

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

"""A real Ray cluster on loopback, with the Jobs API: a head without CPUs, and nodes with logical GPUs.

Run as a program, it prints its addresses and the nodes' process ids, then lives until its input closes.
"""

import json
import os
import socket
import sys

from knowsweep.cluster.session import LOOPBACK, QUIET, private_home


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def main():
    assert os.environ["RAY_AUTH_TOKEN"]
    with private_home() as home:
        os.environ |= QUIET | LOOPBACK | home
        os.environ.pop("CUDA_VISIBLE_DEVICES", None)  # Ray would grant no GPU that this hides
        from ray.cluster_utils import Cluster

        cluster, port = Cluster(), free_port()
        try:
            cluster.add_node(
                num_cpus=0,
                include_dashboard=True,
                dashboard_port=port,
                dashboard_agent_listen_port=free_port(),
            )
            # Each node unpacks a job's upload anew, so in one shared folder it would delete another's copy.
            nodes = [
                cluster.add_node(num_cpus=2, num_gpus=gpus, memory=10**10, runtime_env_dir_name=f"own{gpus}")
                for gpus in (2, 1)
            ]
            raylets = [node.all_processes["raylet"][0].process.pid for node in nodes]
            print(
                json.dumps(
                    {"address": cluster.address, "jobs": f"http://127.0.0.1:{port}", "raylets": raylets}
                ),
                flush=True,
            )
            sys.stdin.read()
        finally:
            cluster.shutdown()


if __name__ == "__main__":
    main()

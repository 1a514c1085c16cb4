"""The private names of Ray's that we use. Ray is imported, in a process of its own, but never started."""

import os
import subprocess
import sys

from knowsweep.cluster.session import LOOPBACK, QUIET

PROGRAM = """
from unittest import mock
from ray.job_submission import JobSubmissionClient
from knowsweep.cluster.ray_private import is_on_loopback, setup_hook, stream_log_file

assert is_on_loopback() and list(setup_hook("a.b").values()) == ["a.b"]
stream_log_file(mock.create_autospec(JobSubmissionClient, instance=True), "node", "file")
"""


def test_ray_still_has_them():
    subprocess.run([sys.executable, "-c", PROGRAM], env=os.environ | QUIET | LOOPBACK, check=True)

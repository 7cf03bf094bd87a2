#!/usr/bin/env python3
"""``daskmlp-job COMMAND...``: one attempt at a command, as the runner of a DaskJob.

The kubelet restarts a runner that fails, and neither it nor the operator ever stops. So the
attempts are counted on a volume that outlives the container, and a runner that must not be tried
again ends its own pod by moving the pod's deadline into the past.
"""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

BAD_INPUT = 2
# The operator appends "-scheduler", and a Service's name holds 63 characters.
LONGEST_NAME = 53
# How long the kubelet gets to act on a deadline.
KUBELET_SECONDS = 120


def attempt(command: Sequence[str], folder: Path, limit: int, fail: Callable[[str], None]) -> int:
    """Run `command` unless its attempts are spent, and call `fail` if none should follow.

    Returns the exit code for the container.
    """
    folder.mkdir(exist_ok=True)
    refused = folder / "refused"
    number = len(list(folder.glob("attempt-*"))) + 1
    code = BAD_INPUT if refused.exists() else 1
    if number <= limit and not refused.exists():
        # Counted beforehand, since a container that is killed gets no last word.
        (folder / f"attempt-{number}").touch()
        _say(f"attempt {number} of {limit}")
        code = _run(command)
    if code == BAD_INPUT:
        refused.touch()
        fail("the input is bad, so another attempt would fail too")
    elif code and number >= limit:
        fail(f"all {limit} attempts failed")
    elif code:
        _say(f"attempt {number} ended with exit code {code}")
    return code


def fail_pod(reason: str) -> None:
    """Have the kubelet end this pod as Failed, which the operator passes on to the job."""
    from kr8s.objects import Pod

    _say(f"giving up: {reason}")
    Pod(f"{os.environ['JOB_NAME']}-runner", namespace=os.environ["JOB_NAMESPACE"]).patch(
        {
            "metadata": {"annotations": {"daskmlp/failure": reason}},
            "spec": {"activeDeadlineSeconds": 1},
        }
    )
    # To exit now could start a new container, whose log would hide the error in this one's.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    time.sleep(KUBELET_SECONDS)


def main(command: Sequence[str]) -> int:
    """Make an attempt with the settings that the job's manifest puts in the environment."""
    if len(os.environ["JOB_NAME"]) > LONGEST_NAME:
        fail_pod(f"the job's name is longer than {LONGEST_NAME} characters")
        return BAD_INPUT
    folder, limit = Path(os.environ["JOB_STATE"]), int(os.environ["JOB_ATTEMPTS"])
    return attempt(command, folder, limit, fail_pod)


def _run(command: Sequence[str]) -> int:
    try:
        child = subprocess.Popen(command)
    except OSError as error:
        _say(str(error))
        return BAD_INPUT
    # Only a container's first process is told to stop, and the command saves its work if told.
    before = signal.signal(signal.SIGTERM, lambda *_: child.terminate())
    code = child.wait()
    signal.signal(signal.SIGTERM, before)
    return code if code >= 0 else 128 - code


def _say(message: str) -> None:
    print(f"daskmlp-job: {message}", file=sys.stderr, flush=True)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

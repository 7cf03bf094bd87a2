"""The runner's count of attempts. Each call of `attempt` is one life of its container."""

import os
import runpy
import signal
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "deploy" / "daskmlp_job.py"
attempt = runpy.run_path(str(SCRIPT))["attempt"]


def exiting(code):
    return ["sh", "-c", f"exit {code}"]


@pytest.fixture
def container(tmp_path):
    """A runner in a process group of its own, whose command has started and waits."""
    wait = "trap 'echo saved; exit 130' TERM; sleep 0.3; echo ready; while :; do sleep 0.05; done"
    env = os.environ | {"JOB_NAME": "a", "JOB_STATE": str(tmp_path), "JOB_ATTEMPTS": "2"}
    command = [sys.executable, SCRIPT, "sh", "-c", wait]
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, start_new_session=True) as run:
        assert run.stdout.readline() == b"ready\n"
        yield run
        if run.poll() is None:
            os.killpg(run.pid, signal.SIGKILL)


def test_a_failure_is_retried_and_may_succeed_at_the_last_attempt(tmp_path):
    commands = [exiting(1), ["sh", "-c", "kill -9 $$"], exiting(130), exiting(0)]
    assert [attempt(command, tmp_path, 4, pytest.fail) for command in commands] == [1, 137, 130, 0]


def test_the_last_failure_ends_the_pod(tmp_path):
    reasons = []
    attempt(exiting(1), tmp_path, 2, pytest.fail)
    attempt(exiting(1), tmp_path, 2, reasons.append)
    assert reasons == ["all 2 attempts failed"]


@pytest.mark.parametrize("command", [exiting(2), ["no-such-program"]])
def test_bad_input_is_not_tried_again_even_if_the_pod_lives_on(tmp_path, command):
    reasons = []
    assert attempt(command, tmp_path, 5, reasons.append) == 2
    assert attempt(exiting(0), tmp_path, 5, reasons.append) == 2
    assert ["input is bad" in reason for reason in reasons] == [True, True]


def test_a_killed_container_has_used_an_attempt(tmp_path, container):
    os.killpg(container.pid, signal.SIGKILL)
    container.wait()
    reasons = []
    assert attempt(exiting(0), tmp_path, 1, reasons.append) == 1
    assert reasons == ["all 1 attempts failed"]


def test_the_command_is_told_when_the_pod_stops(container):
    container.terminate()
    assert container.stdout.read() == b"saved\n"
    assert container.wait() == 130

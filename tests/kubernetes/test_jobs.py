"""The shipped DaskJobs, under the real operator."""

import os

import pandas as pd
import psutil
import pytest

import daskmlp
from daskmlp.training.checkpoints import Checkpoints

from .control_plane import until
from .editing import add_arguments, edit, rename

pytestmark = pytest.mark.kubernetes

SMALL = "--hidden-layer-sizes=32", "--max-epochs=20", "--no-early-stopping"


def submit(plane, job, name):
    plane.kubectl("apply", "--kustomize", job)
    return until(lambda: plane.kubelet.pod(f"{name}-runner"), "the runner")


def accuracy(path, table):
    return daskmlp.load(path).score(table[["x", "y"]], table["label"])


def failure(plane, runner):
    return plane.get("pods", runner.name)["metadata"]["annotations"]["daskmlp/failure"]


def test_the_shipped_jobs_lead_from_a_file_to_predictions(plane, deploy, volume, table):
    runner = submit(plane, deploy / "train", "train-1-mlp")
    plane.kubectl("wait", "daskjob/train-1-mlp", "--for", "jsonpath={.status.startTime}")
    assert plane.outcome("train-1-mlp") == "Successful"
    assert "daskmlp: training" in runner.log.read_text()
    assert "best validation loss" in runner.log.read_text()
    assert accuracy(volume / "model.safetensors", table) > 0.95
    until(lambda: not plane.get("daskclusters")["items"], "the operator to delete the cluster")
    plane.clear()

    submit(plane, deploy / "predict", "predict-1-mlp")
    assert plane.outcome("predict-1-mlp") == "Successful"
    expected = daskmlp.load(volume / "model.safetensors").predict(table[["x", "y"]])
    assert pd.read_csv(volume / "predictions.csv").iloc[:, 0].tolist() == expected.tolist()


def test_training_outlasts_the_loss_of_every_part(plane, deploy, volume, table):
    job, checkpoints = deploy / "train", volume / "checkpoints"
    # Many short iterations, so that the fit is still running when each blow falls.
    add_arguments(job, *SMALL, "--batch-size=64", "--local-iterations=2", "--checkpoint-interval=0")
    add_arguments(job, "--replicas=2")  # So that either worker is missed.

    def newest():
        return max((path.name for path in checkpoints.glob("checkpoint-*.safetensors")), default="")

    def await_progress():
        before = newest()
        until(lambda: newest() > before, "a new checkpoint")

    runner = submit(plane, job, rename(job, "unlucky-1"))
    await_progress()
    plane.kubectl("delete", "pod", plane.pods("worker")[0], "--wait=false")
    await_progress()

    (training,) = psutil.Process(runner.process.pid).children()
    training.kill()
    until(lambda: "attempt 2 of 5" in runner.log.read_text(), "the second attempt")
    before_the_kill = Checkpoints(checkpoints, interval=0).progress.history
    await_progress()

    plane.kubelet.pod(plane.pods("scheduler")[0]).kill()
    until(lambda: "attempt 3 of 5" in runner.log.read_text(), "the third attempt")
    await_progress()

    plane.kubectl("delete", "pod", runner.name, "--wait=false")
    until(lambda: not plane.kubelet.pod(runner.name), "the runner to stop")
    assert not Checkpoints(checkpoints, interval=0).progress.finished
    plane.kubectl("delete", "--kustomize", job)
    plane.clear()
    submit(plane, job, rename(job, "unlucky-2"))

    assert plane.outcome("unlucky-2-mlp") == "Successful"
    history = daskmlp.load(volume / "model.safetensors").history_
    # Records hold their time, so a fit that had started again could not repeat them.
    assert history[: len(before_the_kill)] == before_the_kill
    assert len(history) > len(before_the_kill)
    assert accuracy(volume / "model.safetensors", table) > 0.9


def test_bad_input_fails_the_job_at_the_first_attempt(plane, deploy, volume):
    job = deploy / "train"
    edit(job / "settings.yaml", "--target=label", "--target=$$(JOB_NAME); `true`")
    runner = submit(plane, job, rename(job, "bad"))
    assert plane.outcome("bad-mlp") == "Failed"
    assert "$(JOB_NAME); `true`" in runner.log.read_text()
    assert "attempt 2" not in runner.log.read_text()
    assert "input is bad" in failure(plane, runner)
    assert not (volume / "model.safetensors").exists()


def test_a_container_that_keeps_being_killed_fails_the_job(plane, deploy, volume):
    job = deploy / "train"
    edit(job / "settings.yaml", "replicas, value: 2", "replicas, value: 0")
    runner = submit(plane, job, rename(job, "doomed"))
    for number in range(1, 6):
        until(lambda n=number: f"attempt {n} of 5" in runner.log.read_text(), "the next attempt")
        runner.kill()
    assert plane.outcome("doomed-mlp") == "Failed"
    assert failure(plane, runner) == "all 5 attempts failed"


def test_a_name_that_is_too_long_fails_the_job(plane, deploy):
    name = rename(deploy / "train", "x" * 50)
    runner = submit(plane, deploy / "train", name)
    assert plane.outcome(name) == "Failed"
    assert "longer than 53" in failure(plane, runner)


def test_training_on_object_storage(plane, deploy, s3, table):
    table.to_csv(f"{s3}/train.csv", index=False)
    keys = "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_ENDPOINT_URL"
    literals = [f"--from-literal={key}={os.environ[key]}" for key in keys]
    plane.kubectl("create", "secret", "generic", "daskmlp-s3", *literals)
    job = deploy / "train"
    edit(job / "kustomization.yaml", "components/volume", "components/s3")
    edit(job / "settings.yaml", "/data/", f"{s3}/")
    edit(job / "settings.yaml", "replicas, value: 2", "replicas, value: 1")
    add_arguments(job, *SMALL)
    submit(plane, job, rename(job, "bucket"))
    assert plane.outcome("bucket-mlp") == "Successful"
    assert accuracy(f"{s3}/model.safetensors", table) > 0.9
    assert Checkpoints(f"{s3}/checkpoints", interval=0).progress.finished

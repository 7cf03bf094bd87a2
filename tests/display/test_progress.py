import os
import re
import subprocess
import sys
from contextlib import suppress

import nbformat
import pytest

from daskmlp import MLPArchitecture, MLPTrainer, Report
from daskmlp.display.progress import progress_view
from daskmlp.display.status import Status, count, duration

SETUP = """
import sys
from concurrent.futures import ThreadPoolExecutor
from daskmlp import MLPArchitecture, MLPTrainer

def fit(**settings):
    MLPTrainer(MLPArchitecture(1).with_layer(1, "linear"), **settings).fit([[0], [1]], [0, 1])

def many():
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda seed: fit(seed=seed), range(12)))
"""


def fit(**settings):
    MLPTrainer(MLPArchitecture(1).with_layer(1, "linear"), **settings).fit([[0], [1]], [0, 1])


def report(iteration, seconds, validation_loss=None):
    rows = 5000 * iteration
    return Report(
        iteration, 0, iteration / 10, 0.5, validation_loss, seconds, 100, rows, None, None
    )


def test_speed_and_time_left_leave_out_what_came_before():
    status = Status()
    status.phase = "training"
    status.update(report(40, 900.0, validation_loss=0.25))  # As after resuming.
    status.update(report(50, 920.0))
    assert status.line() == (
        "training, 50%, 2.5k rows/s, 1 min 40 s left, epoch 5.0, loss 0.5, validation 0.25"
    )
    status.update(report(45, 930.0))  # A rollback.
    status.update(report(46, 931.0))
    assert status.pace() == ["46%", "5k rows/s", "54 s left"]


def test_figures_round_into_the_next_unit():
    assert [*map(duration, (0.24, 9.99, 59.7, 3725))] == ["0.2 s", "10 s", "1 min 0 s", "1 h 2 min"]
    assert [*map(count, (12, 999.7, 123_456, 2.5e6))] == ["12", "1k", "123k", "2.5M"]


def test_a_log_gets_a_few_plain_lines_and_only_on_request(anywhere, capsys):
    fit()
    assert "daskmlp:" not in capsys.readouterr().err
    fit(verbose=True)
    out, err = capsys.readouterr()
    lines = [line for line in err.splitlines() if line.startswith("daskmlp:")]
    assert (out, "\x1b" in err) == ("", False)
    assert 3 <= len(lines) <= 8
    assert re.match(r"daskmlp: done, 100%, .* rows/s, took .*, loss ", lines[-1])
    if anywhere:
        assert lines[0] == f"daskmlp: dashboard at {anywhere.dashboard_link}"


@pytest.mark.parametrize(
    ("error", "ending"),
    [(None, "stopped early"), (KeyboardInterrupt, "interrupted"), (OSError, "failed")],
)
def test_the_last_line_says_how_the_fit_ended(capsys, error, ending):
    def stop(report):
        if error:
            raise error
        return True

    with suppress(KeyboardInterrupt, OSError):
        fit(verbose=True, callbacks=stop)
    assert capsys.readouterr().err.splitlines()[-1].startswith(f"daskmlp: {ending}")


def test_a_task_shows_nothing(client):
    assert client.submit(progress_view, "auto").result() is None


def test_a_terminal_gets_a_bar_and_stdout_stays_clean():
    pty = pytest.importorskip("pty")
    script = SETUP + (
        "many()\n"
        "fit(verbose=True, callbacks=lambda report: print(report.iteration, end=' '))\n"
        "assert not {'matplotlib', 'IPython'} & set(sys.modules)"
    )
    screen, stderr = pty.openpty()
    with subprocess.Popen(
        [sys.executable, "-c", script],
        stdout=subprocess.PIPE,
        stderr=stderr,
        env=os.environ | {"TERM": "xterm"},
    ) as process:
        os.close(stderr)
        shown = b""
        with open(screen, "rb", buffering=0) as file, suppress(OSError):  # Linux ends with EIO.
            while chunk := file.read(4096):
                shown += chunk
        assert process.stdout.read().split() == [b"%d" % i for i in range(1, 21)]
    text = shown.decode()
    assert process.returncode == 0, text
    assert "━" in text
    assert text.count("daskmlp: done") == 1
    assert text.count("\x1b[?25l") == text.count("\x1b[?25h")  # The cursor is back.


def test_the_fits_of_a_cell_share_one_view(execute):
    sources = [
        SETUP + "many()",
        "fit()",
        "fit(verbose=True)\nfit(verbose=True)",
        "fit(verbose=False)\nassert 'matplotlib' not in sys.modules",
    ]
    notebook = nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, sources)])
    views = [[o.data["text/html"] for o in c.outputs if "data" in o] for c in execute(notebook)]
    assert [*map(len, views)] == [1, 1, 2, 0]
    assert "12 fits in this cell" in views[0][0]
    assert "fits in this cell" not in views[1][0]
    for part in ("<b>Done</b>", "rows/s", "<polyline"):
        assert part in views[1][0]

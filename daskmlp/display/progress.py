"""Choosing how a fit shows its progress: in a notebook, on a terminal or in a log."""

from __future__ import annotations

import multiprocessing
import sys

from daskmlp.display.status import View


def progress_view(verbose: bool | str) -> View | None:
    """Return the callback that shows one fit, or None if nobody is there to watch.

    Parameters
    ----------
    verbose : True or "auto"
        With ``"auto"``, a log gets nothing, and a run of many fits leaves little behind.
    """
    asked = verbose != "auto"
    # Workers and joblib's processes inherit the terminal, and would draw over each other.
    if not _in_worker():
        if _in_notebook():
            from daskmlp.display.live import NotebookView

            return NotebookView(shared=not asked)
        if _on_terminal():
            from daskmlp.display.terminal import TerminalView

            return TerminalView(always_summarise=asked)
    from daskmlp.display.log import LogView

    return LogView() if asked else None


def _in_worker() -> bool:
    state = getattr(sys.modules.get("distributed.worker"), "thread_state", None)
    return hasattr(state, "execution_state") or multiprocessing.parent_process() is not None


def _in_notebook() -> bool:
    # A kernel has imported IPython already; anything else should not pay for that.
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


def _on_terminal() -> bool:
    if sys.stderr is None or not sys.stderr.isatty():
        return False
    from rich.console import Console

    return not Console(stderr=True).is_dumb_terminal

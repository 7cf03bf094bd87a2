"""The training loop."""

from contextlib import closing
from dataclasses import replace

from daskmlp.training.graph import Iterations
from daskmlp.training.job import Job
from daskmlp.training.progress import DIVERGENCE_FACTOR, Progress
from daskmlp.training.run import Run


def train(job: Job, run: Run) -> Progress:
    """Run a job from its checkpoint, or from its start, until it finishes or is told to stop."""
    checkpoints, monitor = run.checkpoints, run.monitor
    progress = checkpoints.progress or Progress(job.start)
    monitor.begin(job, progress)
    if progress.finished:
        return progress
    iterations = Iterations(job, run.scheduler, run.device)
    try:
        checkpoints.save(job.decisions, progress)
        while True:  # Once for each round, and once more for each rollback.
            with closing(iterations.after(progress)) as results:
                for state in results:
                    if state.is_finite() and state.loss > progress.ceiling:
                        # The loss may be large only because these rows' targets are.
                        ceiling = DIVERGENCE_FACTOR * iterations.untrained_loss(progress.iteration)
                        progress = replace(progress, ceiling=max(progress.ceiling, ceiling))
                    if not state.is_finite() or state.loss > progress.ceiling:
                        progress = progress.rolled_back(job, state)
                        break
                    later = progress.after(job, state, monitor.seconds)
                    if later.finished and job.steers:
                        results.close()  # Or the totals would queue behind needless iterations.
                        later = later.ending_with(iterations.with_totals(later.result))
                    progress = later
                    checkpoints.save_if_due(job.decisions, progress)
                    if monitor.report(progress) or progress.finished:
                        return progress
    except KeyboardInterrupt as interrupt:
        if not progress.iteration:
            raise  # Untrained weights must not replace an earlier model.
        run.interrupt = interrupt
        return progress
    finally:
        # Whatever ended the loop, be it Ctrl-C or a lost scheduler, no iteration is lost.
        checkpoints.save(job.decisions, progress)

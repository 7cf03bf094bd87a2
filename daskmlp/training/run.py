"""The life cycle that every fit shares: where it runs, what watches it, and how it ends."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from daskmlp.data.fingerprints import OtherDataError
from daskmlp.data.inputs import Inputs
from daskmlp.execution.active import active_scheduler
from daskmlp.execution.devices import Device, choose_device
from daskmlp.execution.scheduler import Scheduler
from daskmlp.execution.signals import sigterm_as_ctrl_c
from daskmlp.training.checkpoints import Checkpoints, claimed
from daskmlp.training.decisions import AnotherFitError, Decisions, S
from daskmlp.training.monitor import Monitor
from daskmlp.training.settings import Circumstances


@dataclass
class Run:
    """What one call of ``fit`` has around it.

    Attributes
    ----------
    interrupt : KeyboardInterrupt, optional
        One that has ended the training. It is raised once the caller has kept the model.
    """

    scheduler: Scheduler
    device: Device
    checkpoints: Checkpoints
    monitor: Monitor
    interrupt: KeyboardInterrupt | None = None

    def resume(self, fresh: Decisions, settings: S) -> tuple[Decisions, S]:
        """Return a checkpoint's decisions and settings if there is one, and otherwise these."""
        recorded = self.checkpoints.decisions
        return (recorded, recorded.resumed_by(fresh, settings)) if recorded else (fresh, settings)


@contextmanager
def running(circumstances: Circumstances, inputs: Inputs) -> Iterator[Run]:
    """Open all that a fit needs, and leave the cluster and the process as they were."""
    with ExitStack() as stack:
        stack.enter_context(claimed(circumstances.checkpoint))
        checkpoints = Checkpoints(circumstances.checkpoint, circumstances.checkpoint_interval)
        monitor = Monitor(circumstances.callbacks, circumstances.verbose, circumstances.time_limit)
        stack.enter_context(sigterm_as_ctrl_c())
        stack.enter_context(monitor)
        scheduler = stack.enter_context(active_scheduler(inputs, monitor.waiting))
        run = Run(scheduler, choose_device(circumstances.device, scheduler), checkpoints, monitor)
        try:
            yield run
        except (AnotherFitError, OtherDataError) as difference:
            raise ValueError(
                f"The checkpoint in {circumstances.checkpoint} belongs to another fit: "
                f"{difference}. Use another folder, or delete that one."
            ) from None
        if run.interrupt:
            raise run.interrupt

"""Global iterations as ``dask.delayed`` graphs.

::

               ┌─ local steps, replica 0 ─┐
    state ─────┼─ local steps, replica 1 ─┼─ combine ─┐
               ├─ ...                     ┘           ├─ global update ── next state
               └─ local steps, replica n ─── combine ─┘
"""

from __future__ import annotations

from collections.abc import Generator, Hashable
from contextlib import closing

import numpy as np
from dask.delayed import Delayed

from daskmlp.execution.devices import Device
from daskmlp.execution.graphs import add, branches, constant, task, tree
from daskmlp.execution.scheduler import Scheduler
from daskmlp.training import tasks
from daskmlp.training.feed import Feed
from daskmlp.training.job import Job
from daskmlp.training.plan import Lane, Plan
from daskmlp.training.progress import Progress
from daskmlp.training.updates import State, average, global_update

# On a cluster, one graph holds several iterations, so workers do not wait for the driver.
ITERATIONS_PER_GRAPH = 32
TASKS_PER_GRAPH = 256
PIECES_PER_TASK = 3


class Iterations:
    """Builds and runs the global iterations of a job."""

    def __init__(self, job: Job, scheduler: Scheduler, device: Device) -> None:
        self._job, self._scheduler = job, scheduler
        self._hints: dict[Hashable, int] = {}
        resources, replicas = scheduler.resources, len(job.plan.lanes)
        state_bytes = 3 * job.start.parameters.nbytes  # Adam's moments travel with the weights.
        per_worker = min(resources.cache_bytes, (device.memory or np.inf) / 2)
        budget = per_worker * min(replicas, resources.workers)
        self._validation = None
        if job.validation is not None:
            plan = Plan.over(job.validation.rows, replicas, 1, 1, job.plan.seed)
            self._validation = Feed(job.validation, plan, job, scheduler, budget / 3)
            budget -= self._validation.nbytes if self._validation.fits else 0
        self._feed = Feed(job.data, job.plan, job, scheduler, budget)
        most = min(ITERATIONS_PER_GRAPH, TASKS_PER_GRAPH // replicas, per_worker // state_bytes)
        self._per_graph = max(1, int(most)) if resources.remote else 1

    def after(self, progress: Progress) -> Generator[tuple[State, float | None]]:
        """Yield the state, and the validation loss when it is due, after each iteration.

        Each graph starts from a state that the driver holds. That cuts Dask's lineage, so the
        scheduler's memory stays flat and a lost worker costs one graph at most.
        """
        state, first, rate = progress.state, progress.iteration, progress.rate
        while first < self._job.plan.iterations:
            iterations = self._feed.advance(first, self._per_graph)
            program, lazy_state = self._begin_graph(state)
            self._ready_validation(program, lazy_state)
            outputs = []
            for iteration in iterations:
                lazy_state = self._global_iteration(program, lazy_state, iteration, rate)
                outputs.append(lazy_state)
                if self._job.validates_after(iteration):
                    outputs.append(self._validation_totals(program, lazy_state))
            with closing(self._scheduler.stream(outputs, self._hints)) as results:
                for iteration in iterations:
                    state = next(results)
                    total, weight = (
                        next(results) if self._job.validates_after(iteration) else (0, 0)
                    )
                    # Rows that all weigh nothing have no loss to go by.
                    yield state, float(total / weight) if weight else None
            first = iterations.stop

    def untrained_loss(self, iteration: int) -> float:
        """Return the loss of the first weights on the batches of an iteration."""
        graph = self._global_iteration(*self._begin_graph(self._job.start), iteration, rate=0)
        return self._scheduler.compute(graph).loss

    def _begin_graph(self, state: State) -> tuple[Delayed, Delayed]:
        self._hints = {}
        return constant("program", self._job.program), constant("state", state)

    def _ready_validation(self, program: Delayed, state: Delayed) -> None:
        """Load the validation rows, and compile their kernel beside that of the first steps."""
        feed = self._validation
        if feed is not None and feed.fits and not feed.holds(piece := next(iter(feed.lane_of))):
            feed.hold(feed.lane_of)
            self._scheduler.keep([task("compile", tasks.loss_totals, program, state, feed[piece])])

    def _global_iteration(
        self, program: Delayed, state: Delayed, iteration: int, rate: float
    ) -> Delayed:
        plan, strategy = self._job.plan, self._job.strategy
        steps = plan.steps_of(iteration)
        factors = rate * self._job.schedule.factors(steps, plan.steps)
        updates = [self._local_steps(program, state, lane, steps, factors) for lane in plan.lanes]
        return task(
            "global-update",
            global_update,
            state,
            *branches("combine", average, updates),
            gain=float(strategy.gain(len(plan.lanes))),
            momentum=float(strategy.outer_momentum),
        )

    def _local_steps(
        self, program: Delayed, state: Delayed, lane: Lane, steps: range, factors: np.ndarray
    ) -> Delayed:
        """Build one task, or a chain of them where one would need many pieces in memory."""
        plan = self._job.plan
        visits = list(lane.visits(steps.start, steps.stop))
        for start in range(0, len(visits), PIECES_PER_TASK):
            some = tuple(visits[start : start + PIECES_PER_TASK])
            own_factors, factors = np.split(factors, [sum(visit.steps for visit in some)])
            work = tasks.Assignment(
                some,
                own_factors,
                self._job.rates,
                plan.batch_size,
                plan.local_steps,
                plan.seed,
                lane.mean_batch,
                share=lane.rows,
                continues=start > 0,
            )
            pieces = [self._feed[visit.piece] for visit in some]
            state = task("local-steps", tasks.local_steps, program, state, *pieces, work=work)
            if len(plan.lanes) > 1 and self._feed.holds(some[0].piece):
                self._hints[state.key] = lane.number
        return state

    def _validation_totals(self, program: Delayed, state: Delayed) -> Delayed:
        feed = self._validation
        assert feed is not None
        totals = []
        for piece, lane in feed.lane_of.items():
            totals.append(task("validate", tasks.loss_totals, program, state, feed[piece]))
            if len(self._job.plan.lanes) > 1 and feed.holds(piece):
                self._hints[totals[-1].key] = lane
        return tree("validate-sum", add, totals)

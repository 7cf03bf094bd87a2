"""Global iterations as ``dask.delayed`` graphs.

::

               ┌─ local steps, replica 0 ─┐
    state ─────┼─ local steps, replica 1 ─┼─ combine ─┐
               ├─ ...                     ┘           ├─ global update ── next state
               └─ local steps, replica n ─── combine ─┘
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Generator, Hashable
from contextlib import closing
from dataclasses import replace
from functools import partial

import numpy as np
from dask.delayed import Delayed

from daskmlp.execution.devices import Device
from daskmlp.execution.graphs import add, branches, constant, task, tree
from daskmlp.execution.scheduler import Scheduler
from daskmlp.training import evaluation, tasks, totals
from daskmlp.training.blend import best_blend
from daskmlp.training.feed import Feed
from daskmlp.training.job import Job
from daskmlp.training.plan import Lane, Plan, member_seed, pulls
from daskmlp.training.progress import Progress
from daskmlp.training.snapshot import Snapshot
from daskmlp.training.updates import average, faded, global_update, touched

# On a cluster, one graph holds several iterations, so workers do not wait for the driver.
ITERATIONS_PER_GRAPH = 32
TASKS_PER_GRAPH = 256
PIECES_PER_TASK = 3


class Iterations:
    """Builds and runs the global iterations of a job."""

    def __init__(self, job: Job, scheduler: Scheduler, device: Device) -> None:
        self._job, self._scheduler = job, scheduler
        self._hints: dict[Hashable, int] = {}
        resources, members = scheduler.resources, len(job.rates)
        replicas = len(job.plan.lanes)
        self._slots = members * replicas
        # The optimizer's state travels with the weights.
        first = job.start.states[0]
        state_bytes = members * max(3 * first.parameters.nbytes, sys.getsizeof(first))
        per_worker = min(resources.cache_bytes, (device.memory or np.inf) / 2)
        # Members on other workers need copies of the same rows, so they add no room.
        budget = per_worker * min(replicas, resources.workers)
        self._validation = None
        if job.validation is not None:
            plan = Plan.over(job.validation.rows, self._slots, 1, 1, job.plan.seed)
            self._validation = Feed(job.validation, plan, job, scheduler, budget / 3)
            budget -= self._validation.nbytes if self._validation.fits else 0
        self._feed = Feed(job.data, job.plan, job, scheduler, budget)
        most = min(ITERATIONS_PER_GRAPH, TASKS_PER_GRAPH // self._slots, per_worker // state_bytes)
        self._per_graph = max(1, int(most)) if resources.remote else 1

    def after(self, progress: Progress) -> Generator[Snapshot]:
        """Yield the members after each iteration that is left of the present round.

        Each graph starts from states that the driver holds. That cuts Dask's lineage, so the
        scheduler's memory stays flat and a lost worker costs one graph at most.
        """
        job, snapshot, first = self._job, progress.state, progress.iteration
        stop = job.plan.round_of(first).stop
        while first < stop:
            iterations = self._feed.advance(first, min(self._per_graph, stop - first))
            program, states, blend = self._begin_graph(snapshot)
            self._ready_validation(program, states[0])
            outputs = []
            for iteration in iterations:
                if job.plan.starts_later_epoch(iteration):
                    states = self._faded(states, blend)
                states = self._global_iteration(program, states, iteration, progress.rate)
                outputs += states
                if job.validates_after(iteration):
                    blend = self._validated(program, states, blend, job.steers)
                    outputs.append(blend)
            with closing(self._scheduler.stream(outputs, self._hints)) as results:
                for iteration in iterations:
                    members = tuple(next(results) for _ in states)
                    checked = next(results) if job.validates_after(iteration) else None
                    snapshot = Snapshot(members, checked or replace(snapshot.blend, loss=None))
                    yield snapshot
            first = iterations.stop

    def untrained_loss(self, iteration: int) -> float:
        """Return the loss of the first weights on the batches of an iteration."""
        program, states, _ = self._begin_graph(self._job.start)
        states = self._global_iteration(program, states, iteration, rate=0)
        return Snapshot(tuple(self._scheduler.stream(states))).loss

    def with_totals(self, snapshot: Snapshot) -> Snapshot:
        """Shift the logits until the predictions add up to the targets, and validate that."""
        job, feeds = self._job, [self._feed]
        if self._validation and job.totals_count_validation:
            feeds.append(self._validation)
        for _ in range(totals.MAX_PASSES if job.program.loss in totals.MEANS else 0):
            program, states, blend = self._begin_graph(snapshot)
            sums = self._summed("totals", evaluation.output_totals, feeds, program, blend, states)
            (found,) = self._scheduler.stream([sums], self._hints)
            shift, is_enough = totals.correction(job.program.loss, found)
            snapshot = replace(snapshot, blend=snapshot.blend.shifted(shift))
            if is_enough:
                break
        if not self._validation:
            return snapshot
        checked = self._validated(*self._begin_graph(snapshot), steers=False)
        return replace(snapshot, blend=self._scheduler.compute(checked))

    def _begin_graph(self, snapshot: Snapshot) -> tuple[Delayed, list[Delayed], Delayed]:
        self._hints = {}
        states = [constant("state", state) for state in snapshot.states]
        return constant("program", self._job.program), states, constant("blend", snapshot.blend)

    def _ready_validation(self, program: Delayed, state: Delayed) -> None:
        """Load the validation rows, and compile their kernel beside that of the first steps."""
        feed = self._validation
        if feed is not None and feed.fits and not feed.holds(next(iter(feed.lane_of))):
            feed.hold(feed.lane_of)
            self._scheduler.keep([task("compile", evaluation.compile_ahead, program, state)])

    def _global_iteration(
        self, program: Delayed, states: list[Delayed], iteration: int, rate: float
    ) -> list[Delayed]:
        """Build each member's next state. Members never meet, so none waits for another."""
        plan, strategy = self._job.plan, self._job.strategy
        steps, factors = plan.steps_of(iteration), rate * self._job.factors(iteration)
        how = {
            "gain": float(strategy.gain(len(plan.lanes))),
            "momentum": float(strategy.outer_momentum),
        }
        following = []
        for member, state in enumerate(states):
            updates = [
                self._local_steps(program, state, member, lane, steps, factors)
                for lane in plan.lanes
            ]
            few = branches("combine", average, updates)
            following.append(task("global-update", global_update, state, *few, **how))
        return following

    def _faded(self, states: list[Delayed], blend: Delayed) -> list[Delayed]:
        """Build the states in which rare rows have forgotten what this fit has taught them."""
        starts = self._job.start.states
        if not any(table.evidence.any() for table in starts[0].tables.values()):
            return [task("fade", faded, state, blend) for state in states]  # Zeros need not travel.
        pairs = zip(states, starts, strict=True)
        return [task("fade", faded, state, blend, constant("start", s)) for state, s in pairs]

    def _local_steps(
        self,
        program: Delayed,
        before: Delayed,
        member: int,
        lane: Lane,
        steps: range,
        factors: np.ndarray,
    ) -> Delayed:
        """Build one task, or a chain of them where one would need many pieces in memory."""
        plan, state, done = self._job.plan, before, 0
        visits = list(lane.visits(steps.start, steps.stop))
        for start in range(0, len(visits), PIECES_PER_TASK):
            some = tuple(visits[start : start + PIECES_PER_TASK])
            own = slice(done, done := done + sum(visit.steps for visit in some))
            work = tasks.Assignment(
                some,
                factors[own],
                pulls(steps[own]),
                self._job.rates[member],
                plan.batch_size,
                plan.local_steps,
                member_seed(plan.seed, member),
                lane.mean_batch,
                share=lane.rows,
                continues=start > 0,
            )
            pieces = [self._feed[visit.piece] for visit in some]
            state = task("local-steps", tasks.local_steps, program, state, *pieces, work=work)
            if self._slots > 1 and self._feed.holds(some[0].piece):
                self._hints[state.key] = member * len(plan.lanes) + lane.number
        if len(plan.lanes) == 1 or not self._job.program.architecture.tables:
            return state
        update = task("touched-rows", touched, before, state)
        # Where the whole table is, so that only these rows leave that worker.
        slot = member * len(plan.lanes) + lane.number
        self._hints |= {state.key: slot, update.key: slot}
        return update

    def _validated(
        self, program: Delayed, states: list[Delayed], blend: Delayed, steers: bool
    ) -> Delayed:
        """Build the next blend, which holds its validation loss."""
        assert self._validation and self._job.validation  # noqa: PT018
        measure = partial(evaluation.loss_totals, steers=steers)
        losses = self._summed("validate", measure, [self._validation], program, blend, states)
        rows = self._job.validation.total_rows
        return task("blend", best_blend, blend, losses, steers=steers, rows=rows)

    def _summed(
        self,
        name: str,
        measure: Callable[..., np.ndarray],
        feeds: list[Feed],
        program: Delayed,
        blend: Delayed,
        states: list[Delayed],
    ) -> Delayed:
        """Build the sum of one of `evaluation`'s measures over every piece."""
        parts = []
        for feed in feeds:
            for piece, lane in feed.lane_of.items():
                parts.append(task(name, measure, program, blend, feed[piece], *states))
                if self._slots > 1 and feed.holds(piece):
                    self._hints[parts[-1].key] = lane
        return tree(f"{name}-sum", add, parts)

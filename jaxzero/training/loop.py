"""The run loop, which trains any algorithm and knows none by name."""

import contextlib
import functools
import logging
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from jaxzero._utils import hosts
from jaxzero._utils.aliases import Params
from jaxzero._utils.random_keys import wrap_keys
from jaxzero.algorithms.base import Metrics, with_default_metrics
from jaxzero.algorithms.guards import require_equal_devices
from jaxzero.algorithms.state import TrainState
from jaxzero.envs.faults import game_fault
from jaxzero.errors import DivergedError, UserError
from jaxzero.runs.recipes import locating_errors_in
from jaxzero.storage.folder import RunFolder
from jaxzero.storage.metrics import Line
from jaxzero.storage.streaming import is_streamed
from jaxzero.storage.tables import named_leaves
from jaxzero.training.callbacks import Callback, Iteration, run_callbacks
from jaxzero.training.dotted_names import flat_settings
from jaxzero.training.job import Job
from jaxzero.training.phases import measure_costs, run_phases, set_progress, start_phases
from jaxzero.training.recorder import Recorder, Restored, update_configs
from jaxzero.training.signals import stop_requests

Report = Callable[[int, Line], object]
"""A function that is told the index of a run, and a line that has just been logged for it."""

_warn = logging.getLogger("jaxzero").warning


def iterate(
    job: Job,
    folders: Sequence[RunFolder],
    restored: Restored,
    started: float,
    callbacks: Sequence[Callback],
    report: Report,
) -> None:
    """Trains until every run has spent its budget or has been stopped, or until a signal comes.

    Each run goes on from its own checkpoint. The last iteration is always saved, even if a match,
    a callback or `report` raises an exception after it.

    Args:
        job: The runs to train.
        folders: Each run's folder.
        restored: Each run's totals and state, from its last checkpoint.
        started: The value of `time.monotonic()` when this part of the training began.
        callbacks: The user's callbacks, which only the lead host calls.
        report: The function that every host calls with each line.
    """
    if all(job.config.progress(own.iteration, own.seconds) == 1 for own in restored.totals):
        update_configs(job, folders, restored)
        return
    is_new = [state is None for state in restored.states]
    with (
        start_phases(job, restored.states) as (phases, state),
        stop_requests() as signalled,
        ThreadPoolExecutor(1) as writer,
        contextlib.ExitStack() as stack,
    ):
        update_configs(job, folders, restored)  # Settings that do not compile are never stored.
        runs = [
            stack.enter_context(contextlib.closing(Recorder(folder, run.config, totals, writer)))
            for folder, run, totals in zip(folders, job.runs, restored.totals, strict=True)
        ]
        loop = _Loop(job, runs, callbacks, report)
        # A run that starts from other files saves at once, and never needs those files again.
        loop.save(state, due=[job.sources.used and new for new in is_new])
        hosts.wait_for_all()
        while not loop.interrupted and any(run.going for run in runs):
            # A run that has ended early must not hold back a schedule that all runs share.
            state = set_progress(job, state, [run.progress if run.going else 1.0 for run in runs])
            state, reported, phase_seconds = run_phases(job, phases, state)
            metrics = loop.check(reported, phase_seconds)
            params_of = loop.params_getter(state)
            loop.evaluate(metrics, params_of)
            seconds, loop.interrupted = hosts.agree_on_progress(
                time.monotonic() - started, signalled()
            )
            loop.save(state, due=loop.record(metrics, params_of, seconds))
    hosts.wait_for_all()
    loop.conclude()


class _Loop:
    """The work that the host does for all runs between one iteration and the next."""

    def __init__(
        self, job: Job, runs: Sequence[Recorder], callbacks: Sequence[Callback], report: Report
    ) -> None:
        self.job, self.runs, self.callbacks, self.report = job, runs, callbacks, report
        self.interrupted = False
        """Whether a signal or an exception ends all runs after this iteration."""
        self._failures: list[BaseException] = []
        self._reports_updates = False

    def check(self, reported: list[Metrics], seconds: dict[str, float]) -> dict[int, Metrics]:
        """Ends each run that has diverged, and returns the others' full metrics by their indices.

        It raises `UserError`, with nothing saved, if the iteration showed a fault in the game or in
        a setting.
        """
        self._reports_updates = "updates" in reported[0]
        metrics = [with_default_metrics(own) for own in reported]
        costs = measure_costs(self.job, metrics, seconds)
        # A run that has diverged plays illegal moves, for which the game is not to blame.
        going = {index: metrics[index] for index, run in enumerate(self.runs) if run.going}
        faults = {index: int(own.pop("game_fault", 0)) for index, own in going.items()}
        value_is_to_blame = bool(self.job.swept) and not all(faults.values())
        for index, own in going.items():
            run = self.runs[index]
            if faults[index] and not (value_is_to_blame and own["diverged"]):
                raise UserError(
                    f"{game_fault(self.job.algorithm.env, faults[index])} (met in iteration "
                    f"{run.totals.iteration + 1} of {run.folder.path}, where {run.what_is_kept})"
                )
            if self.job.swept and own["diverged"]:
                continue  # Its value is to blame, and the rest of the sweep goes on.
            require_equal_devices(float(own.pop("device_gap", 0)))
            with locating_errors_in(run.folder.config_file):
                self.job.runs[index].algorithm.check_metrics(own)
        for index, own in going.items():
            if own.pop("diverged"):
                self._drop_diverged(self.runs[index])
        return {index: own | costs[index] for index, own in going.items() if self.runs[index].going}

    def params_getter(self, state: TrainState) -> Callable[[int], Params]:
        """Returns a function that gives a run's weights, which it copies to the host only once."""
        job, params = self.job, state.shared.params
        on_host = functools.cache(lambda: hosts.on_host(params))
        return lambda run: wrap_keys(job.layout.of_seed(on_host(), run), job.shapes.shared.params)

    def evaluate(self, metrics: dict[int, Metrics], params_of: Callable[[int], Params]) -> None:
        """Plays the matches that are due, and adds their results to `metrics`."""
        for index, own in metrics.items():
            run = self.runs[index]
            if run.is_next(run.config.evaluation.every) and hosts.is_lead():
                with self._deferring_errors():
                    own |= self.job.evaluator.evaluate(index, params_of(index), run.config.seed)

    def record(
        self, metrics: dict[int, Metrics], params_of: Callable[[int], Params], seconds: float
    ) -> list[bool]:
        """Runs the callbacks and logs the iteration. Returns whether to save each run now."""
        stops = [False] * len(self.runs)
        for index, own in metrics.items():
            run = self.runs[index]
            if run.snapshot_is_due(seconds):
                run.snapshot(params_of(index))
            line = run.count(own, seconds)
            if self.callbacks and hosts.is_lead():
                fetch_params = functools.partial(params_of, index)
                make_agent = functools.partial(self.job.evaluator.agent, index)
                iteration = Iteration(line, run.folder.path, run.config, fetch_params, make_agent)
                with self._deferring_errors():
                    stops[index] = run_callbacks(self.callbacks, iteration)
            run.log(line)
            with self._deferring_errors():
                self.report(index, dict(line))
        by_host = hosts.from_each(bool(self._failures), *stops)
        failed, *agreed_stops = map(bool, by_host.max(axis=0))
        self.interrupted |= failed
        for run, stop in zip(self.runs, agreed_stops, strict=True):
            run.stopped |= stop
        return [
            index in metrics and (self.interrupted or run.stopped or run.save_is_due)
            for index, run in enumerate(self.runs)
        ]

    def save(self, state: TrainState, due: Sequence[bool]) -> None:
        """Saves a checkpoint for each run that is `due`. Only small arrays go to the host whole."""
        if not any(due):
            return
        for run in self.runs:  # Waiting before the copy means that there is only ever one copy.
            run.wait()
        lanes = named_leaves(state.lanes)
        large = {name: array for name, array in lanes.items() if is_streamed(array)}
        small = {name: array for name, array in lanes.items() if name not in large}
        rest = hosts.on_host(TrainState(state.shared, small))
        for index, run in enumerate(self.runs):
            if due[index]:
                streamed = {
                    name: self.job.layout.array_of_run(x, index) for name, x in large.items()
                }
                run.save(streamed, self.job.layout.of_seed(rest, index))

    def conclude(self) -> None:
        """Raises any error that had to wait until the runs were saved, or warns of a wasted run."""
        if self._failures:
            raise self._failures[0]
        diverged = [run for run in self.runs if run.diverged]
        # A sweep is meant to find the values that fail, so there it is a result and not an error.
        is_error = len(diverged) == len(self.runs) if self.job.swept else bool(diverged)
        if is_error and not any(run.going for run in self.runs):
            causes = "; ".join(f"{run.divergence}, and {run.what_is_kept}" for run in diverged)
            raise DivergedError(
                f"{causes}; check your own parts, or train again with a lower learning rate"
            )
        if hosts.is_lead() and self.runs[0].progress == 1 and self._reports_updates:
            _warn_if_untrained(self.runs[0])

    def _drop_diverged(self, run: Recorder) -> None:
        run.mark_diverged()
        if self.job.swept:
            _warn("%s; that run is unfinished, and the rest of the sweep goes on", run.divergence)
        elif any(other.going for other in self.runs):
            _warn("%s; the other seeds go on", run.divergence)

    @contextlib.contextmanager
    def _deferring_errors(self) -> Iterator[None]:
        """Holds back an exception until the runs are saved. A second Ctrl-C is not held back."""
        try:
            yield
        except (Exception, SystemExit) as error:
            self._failures.append(error)


def _warn_if_untrained(run: Recorder) -> None:
    if not run.totals.updates:
        advice = {"learn.updates": "is above 0", "replay.start": "can be reached"}
        known = flat_settings(run.config)
        checks = " and ".join(f"that {name} {ok}" for name, ok in advice.items() if name in known)
        _warn(
            "warning: no update was made, so the network has learnt nothing; %s",
            f"give a larger budget, or check {checks}" if checks else "give a larger budget",
        )
    elif run.totals.iteration == 1 and run.config.minutes is not None:
        _warn(
            "warning: compiling and one iteration used up the budget, so no update was made "
            "after the first %d; give more minutes",
            run.totals.updates,
        )

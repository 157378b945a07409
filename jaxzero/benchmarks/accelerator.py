"""Lists and runs the tasks of `jaxzero bench accelerator`, at full size or at a CPU's size.

Each task runs in its own process, which frees all its memory when it ends. A TPU serves only one
process at a time, so this module never imports JAX.
"""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from jaxzero.benchmarks.processes import rows_from_new_process
from jaxzero.benchmarks.rows import Fields
from jaxzero.errors import UserError, unknown

TASK_SECONDS = 600
"""A task that takes longer is stopped, and reported as failed."""
MAX_JOBS = 8
"""The largest number of untimed tasks that share a device by default."""
NO_POSITIONS = "it needs solved Connect Four positions; give their files with --positions"


class Task(NamedTuple):
    """A benchmark or a check, which is run in a process of its own."""

    function: str
    """The function that yields the task's rows, written as `module:name`."""
    full: dict[str, object]
    """The function's arguments on an accelerator."""
    small: dict[str, object]
    """The arguments that replace or extend those on a CPU."""
    timed: bool = True
    """Whether it measures speed, and so must have the machine to itself."""


ALGORITHMS = ("alphazero", "muzero", "stochastic-muzero", "dqn", "deep-cfr")
SMALL_RESNET: dict[str, object] = {
    "network": {"width": 16, "blocks": 1},
    "self_play": {"lanes": 64},
    "replay": {"capacity": 2**16},
    "learn": {"batch": 128, "updates": 4},
}
GO: dict[str, object] = {"preset": "pgx-go-9x9-accelerator", "pgx_game": "go_9x9", "warm_up": 0}
CHECKS = {
    "learns": ("jaxzero.benchmarks.learning:check_learning", (*ALGORITHMS, "ppo")),
    # PPO stores no examples, so it has none to compare with the CPU's.
    "agrees": ("jaxzero.benchmarks.agreement:check_agreement", ALGORITHMS),
}

TASKS = {
    **{
        f"{name} {algorithm}": Task(function, {"algorithm": algorithm}, {}, timed=False)
        for name, (function, algorithms) in CHECKS.items()
        for algorithm in algorithms
    },
    "search": Task("jaxzero.benchmarks.search:bench", {"budgets": [32, 512]}, {"roots": 16}),
    "self-play": Task(
        "jaxzero.benchmarks.self_play:bench",
        GO,
        SMALL_RESNET | {"self_play": {"lanes": 16, "moves": 2}, "replay": {"capacity": 2**14}},
    ),
    "determinism": Task(
        "jaxzero.benchmarks.determinism:bench", {"preset": "connect-four-accelerator"}, SMALL_RESNET
    ),
    "connect-four": Task(
        "jaxzero.benchmarks.learning:measure_connect_four",
        {"minutes": 3, "simulations": 600},
        SMALL_RESNET | {"minutes": 0.5, "simulations": 32},
    ),
}


def bench(
    report: Callable[[Fields], None],
    *,
    positions: Sequence[Path] = (),
    only: Sequence[str] = (),
    jobs: int | None = None,
) -> None:
    """Runs the tasks, and calls `report` with each row as soon as it is measured.

    A task that fails or cannot run gives a row that says why, and the others go on.

    Args:
        report: The function that receives each row. It may be called from several threads.
        positions: Files of solved Connect Four positions.
        only: The tasks to run, each given by the first word of its name. By default all are run.
        jobs: How many untimed tasks run at once. The default is one for every two cores.
    """
    names, files = _select_tasks(only), [str(path) for path in positions]
    machine = _describe_machine(files)
    on_cpu = machine["platform"] == "cpu"
    if jobs is None:
        jobs = 1 if machine["platform"] == "tpu" else min((os.cpu_count() or 1) // 2, MAX_JOBS)

    def run(name: str) -> None:
        task, (kind, _, case) = TASKS[name], name.partition(" ")
        arguments = task.full | task.small if on_cpu else task.full
        about: Fields = {"bench": kind, "case": case or None, "device": machine["device"]}
        about["sizes"] = "small" if on_cpu else "full"
        if name == "connect-four":
            if not files:
                report(about | {"status": "skipped", "reason": NO_POSITIONS})
                return
            arguments = arguments | {"files": files}
        rows = rows_from_new_process(
            task.function, arguments, TASK_SECONDS, share_gpu=not task.timed
        )
        for row in rows:
            report(about | row)

    with ThreadPoolExecutor(max(jobs, 1)) as pool:
        list(pool.map(run, [name for name in names if not TASKS[name].timed]))
    for name in names:
        if TASKS[name].timed:
            run(name)


def _select_tasks(only: Sequence[str]) -> list[str]:
    kinds = {name: name.partition(" ")[0] for name in TASKS}
    for kind in only:
        if kind not in kinds.values():
            raise unknown("task", kind, dict.fromkeys(kinds.values()))
    return [name for name, kind in kinds.items() if not only or kind in only]


def _describe_machine(files: list[str]) -> Fields:
    """Returns JAX's `device` and `platform`, and refuses a bad file before any task has run."""
    function = "jaxzero.benchmarks.machine:describe"
    [found] = rows_from_new_process(function, {"files": files}, TASK_SECONDS, share_gpu=True)
    if "reason" in found:
        raise UserError(found["reason"])
    return found

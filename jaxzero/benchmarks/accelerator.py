"""The tasks of `jaxzero bench accelerator`, at a size for accelerators and at one for a CPU.

This module never imports JAX. Each task has a process of its own, which needs the device to itself
on a TPU, and takes all its memory back when it ends.
"""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from jaxzero.benchmarks.processes import rows_from_new_process
from jaxzero.benchmarks.rows import Fields
from jaxzero.errors import UserError, unknown

TASK_SECONDS = 600
"""A task that takes longer is stopped, and reported as failed."""
MOST_JOBS = 8
NO_POSITIONS = "it needs solved Connect Four positions; give their files with --positions"


class Task(NamedTuple):
    function: str
    """`module:name` of a function that yields rows."""
    full: dict[str, Any]
    """Its arguments on an accelerator."""
    small: dict[str, Any]
    """The arguments that a CPU changes or adds."""
    timed: bool = True
    """Whether it measures speed, and so must have the machine to itself."""


ALGORITHMS = ("alphazero", "muzero", "dqn", "deep-cfr")
SMALL_RESNET: dict[str, Any] = {
    "network": {"width": 16, "blocks": 1},
    "self_play": {"lanes": 64},
    "replay": {"capacity": 2**16},
    "learn": {"batch": 128, "updates": 4},
}
GO = {"preset": "go-9x9-accelerator", "pgx_game": "go_9x9", "warm_up": 0}

TASKS = {
    **{
        f"{name} {algorithm}": Task(
            f"jaxzero.benchmarks.{function}", {"algorithm": algorithm}, {}, timed=False
        )
        for name, function in {"learns": "learning:learns", "agrees": "agreement:agrees"}.items()
        for algorithm in ALGORITHMS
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
        "jaxzero.benchmarks.learning:connect_four",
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
        positions: files of solved Connect Four positions.
        only: the tasks to run, by the first word of their names; by default all.
        jobs: how many untimed tasks run at once; by default one for every two cores.
    """
    names, files = _chosen(only), [str(path) for path in positions]
    machine = _machine(files)
    on_cpu = machine["platform"] == "cpu"
    if jobs is None:
        jobs = 1 if machine["platform"] == "tpu" else min((os.cpu_count() or 1) // 2, MOST_JOBS)

    def run(name: str) -> None:
        task, (kind, _, case) = TASKS[name], name.partition(" ")
        arguments = task.full | task.small if on_cpu else task.full
        about = {"bench": kind, "case": case or None, "device": machine["device"]}
        about["sizes"] = "small" if on_cpu else "full"
        if name == "connect-four":
            if not files:
                return report(about | {"status": "skipped", "reason": NO_POSITIONS})
            arguments = arguments | {"files": files}
        shares = not task.timed
        for row in rows_from_new_process(task.function, arguments, TASK_SECONDS, shares=shares):
            report(about | row)
        return None

    with ThreadPoolExecutor(max(jobs, 1)) as pool:
        list(pool.map(run, [name for name in names if not TASKS[name].timed]))
    for name in names:
        if TASKS[name].timed:
            run(name)


def _chosen(only: Sequence[str]) -> list[str]:
    kinds = {name: name.partition(" ")[0] for name in TASKS}
    for kind in only:
        if kind not in kinds.values():
            raise unknown("task", kind, dict.fromkeys(kinds.values()))
    return [name for name, kind in kinds.items() if not only or kind in only]


def _machine(files: list[str]) -> Fields:
    """JAX's `device` and `platform`. A bad file is refused now, and not after minutes of work."""
    function = "jaxzero.benchmarks.machine:describe"
    [found] = rows_from_new_process(function, {"files": files}, TASK_SECONDS, shares=True)
    if "reason" in found:
        raise UserError(found["reason"])
    return found

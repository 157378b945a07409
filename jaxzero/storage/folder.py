"""The run folder: where each part of a run is kept, and how its `config.toml` is written."""

import contextlib
import dataclasses
import datetime
import importlib.metadata
import itertools
import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self

import filelock

from jaxzero._utils.files import require_local, writing_atomically
from jaxzero._utils.user_code import source_name
from jaxzero.algorithms.base import Algorithm
from jaxzero.algorithms.config import RunConfig
from jaxzero.config.base import stored_settings
from jaxzero.config.toml import read_toml, to_toml
from jaxzero.envs.arguments import written_arguments
from jaxzero.errors import UserError
from jaxzero.games.own import source_of

FORMAT = 2
"""The version of run folders and exports. `docs/run-folder.md` says how format 1 differs."""
LIBRARIES = ("jaxzero", "jax", "jaxlib", "flax", "optax", "mctx", "pgx", "orbax-checkpoint")
"""The packages whose versions a run records."""
BUILT_BY = "_built_by"
"""The attribute in which an algorithm keeps the user's code that built it, if there is any."""


@dataclasses.dataclass(frozen=True)
class RunFolder:
    """The folder of one run, of several seeds of one config, or of a sweep. It may not exist."""

    path: Path

    @classmethod
    def fresh(cls, label: str) -> Self:
        """Makes a new folder under `runs/`, which no other process can also have made."""
        stem = re.sub(r"\W+", "-", label) + f"-{datetime.datetime.now():%Y%m%d-%H%M%S}"
        Path("runs").mkdir(exist_ok=True)
        for number in itertools.count(1):
            path = Path("runs", stem if number == 1 else f"{stem}-{number}")
            with contextlib.suppress(FileExistsError):
                path.mkdir()
                break
        return cls(path)

    @property
    def config_file(self) -> Path:
        return self.path / "config.toml"

    @property
    def config_history(self) -> Path:
        return self.path / "configs"

    @property
    def metrics_file(self) -> Path:
        return self.path / "metrics.jsonl"

    @property
    def devices_file(self) -> Path:
        return self.path / "devices.jsonl"

    @property
    def checkpoints(self) -> Path:
        return self.path / "checkpoints"

    @property
    def unsaved_mark(self) -> Path:
        """The file that tells a run with no checkpoint yet from one that has lost them."""
        return self.path / ".unsaved"

    @property
    def snapshots(self) -> Path:
        return self.path / "snapshots"

    @property
    def tensorboard(self) -> Path:
        return self.path / "tensorboard"

    @property
    def resume_command(self) -> str:
        """The shell command that continues the run in this folder."""
        return f"jaxzero resume {shlex.quote(str(self.path))}"

    def of_seed(self, seed: int) -> "RunFolder":
        """Returns the folder of one of the runs that `--seeds` makes here."""
        return RunFolder(self.path / f"seed-{seed}")

    @property
    def seeds(self) -> list["RunFolder"]:
        """The runs that `--seeds` made here, in the order of their seeds."""
        if self.holds_run:
            return []
        numbers = (
            f.parent.name.removeprefix("seed-") for f in self.path.glob("seed-*/config.toml")
        )
        return [self.of_seed(seed) for seed in sorted(map(int, filter(str.isdecimal, numbers)))]

    @property
    def runs(self) -> list["RunFolder"]:
        """The runs of the seeds here, or this folder itself if it has no seeds."""
        return self.seeds or [self]

    @property
    def sweep_points(self) -> list["RunFolder"]:
        """The folders `NAME=VALUE` that a sweep made here. Each holds a run or several seeds."""
        if self.holds_run:
            return []
        folders = map(RunFolder, sorted(self.path.glob("*=*"), key=_by_value))
        return [folder for folder in folders if folder.config_file.is_file() or folder.seeds]

    @property
    def all_runs(self) -> list["RunFolder"]:
        """Every run here: those of a sweep, those of several seeds, or this folder itself."""
        return [run for point in self.sweep_points or [self] for run in point.runs]

    @property
    def holds_run(self) -> bool:
        """Whether this folder itself has any of the files of a run."""
        parts = self.config_file, self.metrics_file, self.checkpoints, self.snapshots
        return any(part.exists() for part in parts)

    @property
    def has_metrics(self) -> bool:
        """Whether the run has logged at least one iteration."""
        return self.metrics_file.exists() and self.metrics_file.stat().st_size > 0

    def require_unused(self) -> None:
        """Refuses a folder that already holds a run, several seeds or a sweep."""
        if self.holds_run or self.seeds or self.sweep_points:
            raise UserError(
                f"{self.path} already holds a run; choose another --out, "
                f"or continue it with: {self.resume_command}"
            )

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Makes the folder, and keeps other processes out. The lock dies with its process.

        On a file system that has no locks, the lock is just a file, which outlives a killed run.
        """
        file = self.path / ".lock"
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock = filelock.FileLock(file).acquire(timeout=0)
        except filelock.Timeout:
            raise UserError(
                f"another process is training in {self.path}; choose another --out, or resume when "
                f"it has stopped. If it was killed, delete the lock file {file}"
            ) from None
        except OSError as error:
            raise UserError(
                f"cannot write in {self.path}, or lock {file}: {error.strerror}; choose another "
                "--out, or mount this disk so that it allows writing and flock"
            ) from None
        with lock:
            yield

    def write_config(self, config: RunConfig, algorithm: Algorithm) -> None:
        """Writes `config.toml`, for a new run or for one whose settings have changed."""
        earlier = self.read_config()["run"] if self.config_file.is_file() else {}
        with writing_atomically(self.config_file) as draft:
            draft.write_text(config_text(config, algorithm, earlier), encoding="utf-8")

    def upgrade_format(self) -> None:
        """Labels an older run with this format, before it gets a checkpoint in this format."""
        table = self.read_config()
        if table["run"]["format"] != FORMAT:
            table["run"]["format"] = FORMAT
            with writing_atomically(self.config_file) as draft:
                draft.write_text(to_toml(table), encoding="utf-8")

    def read_config(self) -> dict[str, Any]:
        """Returns the parsed `config.toml`: the settings, and their algorithm under `run`."""
        require_local(self.path)
        table = read_toml(self.config_file) if self.config_file.is_file() else {}
        if seeds := self.seeds:
            raise UserError(f"{self.path} holds several seeds; name one, such as {seeds[0].path}")
        if points := self.sweep_points:
            raise UserError(f"{self.path} holds a sweep; name one run, such as {points[0].path}")
        return in_this_format(table, self.path)


def config_text(config: RunConfig, algorithm: Algorithm, earlier: Mapping[str, object]) -> str:
    """Returns the settings as TOML, with the format and the algorithm under `[run]`.

    Args:
        config: The settings.
        algorithm: The algorithm that was built from them.
        earlier: The `[run]` table that the run had until now, which is empty for a new run.
    """
    about = {"format": FORMAT, "algorithm": algorithm.name, "own_parts": algorithm.own_parts}
    if source := algorithm_source(algorithm, earlier):
        about["algorithm_source"] = source
    if "algorithm" in algorithm.own_parts:
        about["config_source"] = source_name(type(algorithm.config))
    if "env" in algorithm.own_parts:
        about["env_source"] = source_of(algorithm.env)
        about["env_arguments"] = written_arguments(algorithm.env)
    about["versions"] = {name: importlib.metadata.version(name) for name in LIBRARIES}
    return to_toml(stored_settings(config) | {"run": about})


def algorithm_source(algorithm: Algorithm, earlier: Mapping[str, object]) -> str | None:
    """Returns `FILE.py:NAME` for the user's code that builds `algorithm`, as a hint for its user.

    It returns `None` if the algorithm needs no such code, or if nothing says where that code is.
    """
    if set(algorithm.own_parts) <= {"env"}:
        return None
    if known := getattr(algorithm, BUILT_BY, None) or earlier.get("algorithm_source"):
        return str(known)
    return source_name(type(algorithm)) if "algorithm" in algorithm.own_parts else None


def _by_value(folder: Path) -> tuple[list[float], str]:
    """Sorts the folders of a sweep by the numbers in their names."""
    numbers = re.findall(r"=(-?\d+\.?\d*(?:e[-+]?\d+)?)", folder.name)
    return list(map(float, numbers)), folder.name


def in_this_format(table: dict[str, Any], path: Path) -> dict[str, Any]:
    """Returns `table`, which was read from `path`, or refuses it if it is no run's config."""
    if not isinstance(about := table.get("run"), dict):
        raise UserError(f"{path} holds no run; give a folder that `jaxzero train` made")
    if about.get("format") not in range(1, FORMAT + 1):
        raise UserError(
            f"{path} has format {about.get('format')!r}, and this jaxzero reads formats "
            f"1 to {FORMAT}; upgrade jaxzero"
        )
    return table

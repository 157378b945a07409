"""The run folder: where each part of a run is kept, and its `config.toml`."""

import contextlib
import dataclasses
import datetime
import importlib.metadata
import itertools
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

import filelock

from jaxzero._utils.files import require_local, writing_atomically
from jaxzero.algorithms.base import Algorithm
from jaxzero.algorithms.config import RunConfig
from jaxzero.config.toml import read_toml, to_toml
from jaxzero.envs.arguments import written_arguments
from jaxzero.errors import UserError
from jaxzero.games.own import source_of

FORMAT = 2
"""Of run folders and exports. `docs/run-folder.md` says how format 1 differs."""
LIBRARIES = ("jaxzero", "jax", "jaxlib", "flax", "optax", "mctx", "pgx", "orbax-checkpoint")


@dataclasses.dataclass(frozen=True)
class RunFolder:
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
        """Tells a run that never reached a checkpoint from one whose checkpoints were deleted."""
        return self.path / ".unsaved"

    @property
    def snapshots(self) -> Path:
        return self.path / "snapshots"

    @property
    def tensorboard(self) -> Path:
        return self.path / "tensorboard"

    @property
    def resume_command(self) -> str:
        return f"jaxzero resume {shlex.quote(str(self.path))}"

    def of_seed(self, seed: int) -> "RunFolder":
        return RunFolder(self.path / f"seed-{seed}")

    @property
    def seeds(self) -> list["RunFolder"]:
        """The runs that `--seeds` made here, in order."""
        if self.holds_run:
            return []
        numbers = (
            f.parent.name.removeprefix("seed-") for f in self.path.glob("seed-*/config.toml")
        )
        return [self.of_seed(seed) for seed in sorted(map(int, filter(str.isdecimal, numbers)))]

    @property
    def runs(self) -> list["RunFolder"]:
        """The seeds here or, with none, this folder itself."""
        return self.seeds or [self]

    @property
    def holds_run(self) -> bool:
        parts = self.config_file, self.metrics_file, self.checkpoints, self.snapshots
        return any(part.exists() for part in parts)

    @property
    def has_metrics(self) -> bool:
        return self.metrics_file.exists() and self.metrics_file.stat().st_size > 0

    def require_unused(self) -> None:
        if self.holds_run or self.seeds:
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
        with writing_atomically(self.config_file) as draft:
            draft.write_text(config_text(config, algorithm), encoding="utf-8")

    def upgrade_format(self) -> None:
        """Labels an older run with this format, before it gets a checkpoint in this format."""
        table = self.read_config()
        if table["run"]["format"] != FORMAT:
            table["run"]["format"] = FORMAT
            with writing_atomically(self.config_file) as draft:
                draft.write_text(to_toml(table), encoding="utf-8")

    def read_config(self) -> dict[str, Any]:
        """The stored settings, with what they are for under `run`."""
        require_local(self.path)
        table = read_toml(self.config_file) if self.config_file.is_file() else {}
        if seeds := self.seeds:
            raise UserError(f"{self.path} holds several seeds; name one, such as {seeds[0].path}")
        return in_this_format(table, self.path)


def config_text(config: RunConfig, algorithm: Algorithm) -> str:
    """The settings as TOML, with the format and the algorithm under `[run]`."""
    about = {"format": FORMAT, "algorithm": algorithm.name, "own_parts": algorithm.own_parts}
    if "env" in algorithm.own_parts:
        about["env_source"] = source_of(algorithm.env)
        about["env_arguments"] = written_arguments(algorithm.env)
    about["versions"] = {name: importlib.metadata.version(name) for name in LIBRARIES}
    return to_toml(dataclasses.asdict(config) | {"run": about})


def in_this_format(table: dict[str, Any], path: Path) -> dict[str, Any]:
    """`table`, read from `path`, if `config_text` could have written it."""
    if not isinstance(about := table.get("run"), dict):
        raise UserError(f"{path} holds no run; give a folder that `jaxzero train` made")
    if about.get("format") not in range(1, FORMAT + 1):
        raise UserError(
            f"{path} has format {about.get('format')!r}, and this jaxzero reads formats "
            f"1 to {FORMAT}; upgrade jaxzero"
        )
    return table

"""Turns the arguments of `resume` into the runs to continue, and checks changes to the settings."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence

import jax

from jaxzero.algorithms.base import Algorithm
from jaxzero.algorithms.config import RunConfig
from jaxzero.config.base import SettingError, first_difference
from jaxzero.envs.base import Env
from jaxzero.errors import UserError
from jaxzero.runs.cpu_devices import reserve_cpu_devices
from jaxzero.runs.player import state_shapes
from jaxzero.runs.run import saved_progress
from jaxzero.runs.stored import HARDWARE, StoredRun
from jaxzero.runs.user_algorithms import RUN_SETTINGS, GivenAlgorithm, UserAlgorithm
from jaxzero.storage.folder import RunFolder
from jaxzero.storage.streaming import require_storable
from jaxzero.storage.tables import MismatchError
from jaxzero.training.continuing import trust_opponents
from jaxzero.training.dotted_names import flat_settings, nest_settings, read_values
from jaxzero.training.job import Job, PlannedRun
from jaxzero.training.launch import have_checkpoints
from jaxzero.training.rebuilding import can_rebuild, rebuild
from jaxzero.training.recorder import Restored, restore
from jaxzero.training.sweeps import MAX_RUNS, stored_sweep

ONLY_AT_THE_START = ("init_from", "init_partial", "init_examples")
NO_EFFECT = "it is used only when a run starts, so a change would have no effect; train a new run"


@dataclasses.dataclass(frozen=True)
class ResumptionPlan:
    """The runs that a call of `resume` continues."""

    folders: list[RunFolder]
    stored_configs: Sequence[RunConfig]
    """Each run's settings before the changes."""
    runs: Sequence[PlannedRun]
    swept: tuple[str, ...]

    @functools.cached_property
    def changes(self) -> dict[str, object]:
        """The new value of each setting that really changes, by its dotted name."""
        changes: dict[str, object] = {}
        for stored, run in zip(self.stored_configs, self.runs, strict=True):
            old, new = flat_settings(stored), flat_settings(run.config)
            changes |= {name: value for name, value in new.items() if value != old.get(name)}
        return changes

    def require_resumable(self) -> None:
        """Refuses runs that cannot share a program, and changes that could have no effect."""
        self._require_changeable()
        first, spent = self.runs[0].config, []
        for folder, old, (_, new) in zip(self.folders, self.stored_configs, self.runs, strict=True):
            swept = nest_settings(read_values(new, self.swept))
            if difference := first_difference(first.replace(**swept), new, {"seed", *HARDWARE}):
                kind = "runs of the sweep" if self.swept else "seeds"
                raise UserError(
                    f"the {kind} beside {folder.path} differ: {difference}; resume each alone"
                )
            spent.append(bool(self.changes.keys() - HARDWARE) and saved_progress(folder, new) == 1)
            if spent[-1] and (new.minutes, new.iterations) != (old.minutes, old.iterations):
                raise UserError(
                    f"{folder.path} has already spent that budget, which is a total; "
                    "give a larger one"
                )
        if all(spent):
            raise SettingError(
                min(self.changes.keys() - HARDWARE),
                f"{self.folders[0].path} has spent its budget, so a change would have no effect; "
                "give a larger total of --iterations or --minutes too",
            )

    def restore(self, job: Job) -> Restored:
        """Reads the checkpoints, and refuses a change that they do not fit or would ignore."""
        try:
            restored = restore(job, self.folders)
        except MismatchError as error:
            if not self._built_in_changes:
                raise
            names = self._changes_where(lambda old, new: state_shapes(old) != state_shapes(new))
            raise SettingError(
                " or ".join(names or self._built_in_changes),
                f"the checkpoint {error.source} does not fit the new value, first at "
                f"{error.array}; keep the stored value, or start a new run from these weights "
                "with --init-from and --init-partial",
            ) from None
        if have_checkpoints(self.folders) and (names := self._changes_where(_differ_only_in_init)):
            raise SettingError(names[0], NO_EFFECT)
        return restored

    @property
    def _built_in_changes(self) -> list[str]:
        return [name for name in self.changes if name.partition(".")[0] not in RUN_SETTINGS]

    def _require_changeable(self) -> None:
        for name in self.changes:
            if name == "seed" or (name in ONLY_AT_THE_START and have_checkpoints(self.folders)):
                raise SettingError(name, NO_EFFECT)
            if name == "network.value_limit" and have_checkpoints(self.folders):
                raise SettingError(name, "the trained values depend on it; start a new run")
            if name in self.swept:
                raise SettingError(name, "this folder sweeps it; resume one run to change it there")

    def _changes_where(self, test: Callable[[Algorithm, Algorithm], bool]) -> list[str]:
        """Returns the changes for which `test` holds of the old algorithm and one with just it."""
        new, stored = self.runs[0].algorithm, self.stored_configs[0]
        if not self._built_in_changes or not can_rebuild(new):
            return []
        names: list[str] = []
        with contextlib.suppress(UserError):  # The stored settings may be what is being corrected.
            old = rebuild(new, stored)
            for name in self._built_in_changes:
                with contextlib.suppress(UserError):  # A change may be valid only with another.
                    changed = stored.replace(**nest_settings({name: self.changes[name]}))
                    if test(old, rebuild(new, changed)):
                        names.append(name)
        return names


def plan_resumption(
    home: RunFolder,
    given: GivenAlgorithm | None,
    env: str | Env | None,
    changes: Mapping[str, object],
) -> ResumptionPlan:
    """Finds the runs in `home`, and builds their algorithms with the changed settings.

    Args:
        home: The folder of a run, of several seeds, or of a sweep.
        given: The user's own algorithm, or the code that builds it.
        env: The user's own game.
        changes: The new budget, devices and other settings.
    """
    folders = home.all_runs
    if home.sweep_points and (len(folders) > MAX_RUNS or isinstance(given, Algorithm)):
        raise UserError(
            f"a sweep resumes with at most {MAX_RUNS} runs, and not with an algorithm that is "
            f"already built; pass its class or function, or resume each run in {home.path} alone"
        )
    hardware = {name: value for name, value in changes.items() if name in HARDWARE}
    # This must come before the user's code starts the backend.
    reserve_cpu_devices(
        StoredRun.of(folders[0]).config.replace(**hardware), sweep=bool(home.sweep_points)
    )
    require_storable(home.path)
    if given is not None and not isinstance(given, Algorithm):
        UserAlgorithm.named(given)  # Importing it defines the config class that checks the changes.
    stored = [StoredRun.of(folder) for folder in folders]
    changed = dataclasses.replace(stored[0], recipe=stored[0].recipe.changed(changes))
    first = changed.algorithm(given, env)
    swept = stored_sweep(home, first.config)
    old_configs = [run.config_like(first.config) for run in stored]
    configs = [trust_opponents(old.replace(**changes), first.config) for old in old_configs]
    runs = [PlannedRun(rebuild(first, config) if swept else first, config) for config in configs]
    return ResumptionPlan(folders, old_configs, runs, swept)


def _differ_only_in_init(old: Algorithm, new: Algorithm) -> bool:
    """Returns whether two algorithms make different first states, but then do just the same."""

    def init_program(algorithm: Algorithm) -> str:
        return jax.jit(lambda: algorithm.init(jax.random.key(0))).lower().as_text()

    def step_program(algorithm: Algorithm) -> str:
        return jax.jit(lambda state: algorithm.step(state)).lower(state_shapes(algorithm)).as_text()

    if old.env.emulated:  # Its iteration is not a single program.
        return False
    return init_program(old) != init_program(new) and step_program(old) == step_program(new)

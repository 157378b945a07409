"""Turns the arguments of `train` into the runs to train, and checks the folders that they go in."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from jaxzero.algorithms.base import Algorithm
from jaxzero.algorithms.config import RunConfig
from jaxzero.errors import UserError
from jaxzero.runs.cpu_devices import reserve_cpu_devices
from jaxzero.runs.recipes import Recipe, Source, locating_errors_in
from jaxzero.runs.stored import StoredRun
from jaxzero.runs.user_algorithms import RUN_SETTINGS
from jaxzero.storage.folder import RunFolder
from jaxzero.training.continuing import continued_algorithm, require_same_settings
from jaxzero.training.dotted_names import nest_settings
from jaxzero.training.job import PlannedRun
from jaxzero.training.rebuilding import rebuild
from jaxzero.training.sweeps import Grid, Point, grid_points, reuse_folders


class Group(NamedTuple):
    """The seeds of one config. Without a sweep there is just one group."""

    algorithm: Algorithm
    config: RunConfig
    """The config of the first seed."""
    point: Point | None = None

    def home_in(self, out: RunFolder) -> RunFolder:
        """Returns the folder that holds this group's run, or its seeds."""
        return out if self.point is None else self.point.folder_in(out)


class TrainingPlan(NamedTuple):
    """The runs that a call of `train` asks for."""

    groups: Sequence[Group]
    seeds: int | None
    """The number of seeds in each group, or `None` for one run that has no folder `seed-N`."""
    swept: tuple[str, ...] = ()

    @property
    def runs(self) -> list[PlannedRun]:
        """Every seed of every group."""
        return [
            PlannedRun(group.algorithm, group.config.replace(seed=seed))
            for group in self.groups
            for seed in self._seeds_of(group)
        ]

    def folders_in(self, out: RunFolder) -> list[RunFolder]:
        """Returns the folder of each of `runs`."""
        return [folder for group in self.groups for folder in self._folders_of(group, out)]

    def require_usable(self, out: RunFolder, *, resume: bool) -> None:
        """Refuses a folder that holds runs, unless they are these runs and `resume` is set."""
        is_other_kind = (out.holds_run or out.seeds) if self.swept else out.sweep_points
        if is_other_kind or not resume:
            out.require_unused()
        for group in self.groups:
            home = group.home_in(out)
            holds_other_kind = home.seeds if self.seeds is None else home.holds_run
            if holds_other_kind or not resume:
                home.require_unused()
            for folder in dict.fromkeys([*self._folders_of(group, out), *home.seeds]):
                if folder.holds_run:
                    require_same_settings(folder, group.config, any_seed=self.seeds is not None)
                    # This refuses another algorithm, other parts or another game.
                    StoredRun.of(folder).algorithm(group.algorithm, None)

    def _seeds_of(self, group: Group) -> range:
        return range(group.config.seed, group.config.seed + (self.seeds or 1))

    def _folders_of(self, group: Group, out: RunFolder) -> list[RunFolder]:
        home = group.home_in(out)
        return [home] if self.seeds is None else list(map(home.of_seed, self._seeds_of(group)))


def plan_training(
    source: Source | Algorithm,
    settings: Mapping[str, object],
    seeds: int | None,
    grid: Grid | None,
    continued: RunFolder | None,
) -> TrainingPlan:
    """Builds the algorithm and the config of each run that `train` is asked for.

    Args:
        source: What to train, as the user gave it.
        settings: The user's changes to the config.
        seeds: The number of seeds, if the user gave one.
        grid: The values to sweep, if any.
        continued: The folder whose runs, if it has any, keep their stored settings.
    """
    if isinstance(source, Algorithm):
        if grid is not None:
            raise UserError(
                "a sweep builds the algorithm for each value, and this one is already built; pass "
                "its class, or a function make(env, config) that returns it"
            )
        config = source.config.replace(**settings)
        if built_in := sorted(settings.keys() - RUN_SETTINGS):
            raise UserError(f"{built_in[0]} is built into this algorithm; set it when you build it")
        reserve_cpu_devices(config)
        return TrainingPlan([Group(source, config)], seeds)
    recipe = Recipe.named(source).changed(settings)
    if grid is not None:
        reserve_cpu_devices(recipe.config(), sweep=True)
        return _plan_sweep(recipe, grid, seeds, continued)
    with locating_errors_in(source):
        algorithm = _build(recipe, _first_run(continued, seeds), seeds)
    return TrainingPlan([Group(algorithm, algorithm.config)], seeds)


def _plan_sweep(
    recipe: Recipe, grid: Grid, seeds: int | None, continued: RunFolder | None
) -> TrainingPlan:
    points = grid_points(grid, recipe.config(), seeds or 1)
    if continued is not None:
        points = reuse_folders(points, continued)
    # All runs take the settings that are not swept from one run: a stored one, if there is any.
    stored = [
        _first_run(point.folder_in(continued), seeds) if continued else None for point in points
    ]
    index = next((index for index, folder in enumerate(stored) if folder), 0)
    first = _build(recipe.changed(nest_settings(points[index].values)), stored[index], seeds)
    configs = [first.config.replace(**nest_settings(point.values)) for point in points]
    groups = [
        Group(rebuild(first, config), config, point)
        for config, point in zip(configs, points, strict=True)
    ]
    return TrainingPlan(groups, seeds, tuple(points[0].values))


def _first_run(home: RunFolder | None, seeds: int | None) -> RunFolder | None:
    """Returns the run in `home` whose settings are to be continued, if there is one."""
    if home is None:
        return None
    if seeds is not None:
        return next(iter(home.seeds), None)
    return home if home.holds_run else None


def _build(recipe: Recipe, earlier: RunFolder | None, seeds: int | None) -> Algorithm:
    if earlier is not None:
        return continued_algorithm(recipe, earlier, any_seed=seeds is not None)
    reserve_cpu_devices(recipe.config())  # This must come before a game's code starts the backend.
    return recipe.build()

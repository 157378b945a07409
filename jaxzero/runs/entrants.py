"""Turns the names, folders and runs that enter a tournament into agents."""

import dataclasses
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxzero.agents.base import Agent
from jaxzero.agents.outside import EngineConfig
from jaxzero.algorithms.base import Algorithm
from jaxzero.config.base import Whole, checked
from jaxzero.envs.arguments import as_call, written_arguments
from jaxzero.envs.base import Env
from jaxzero.errors import UserError
from jaxzero.games.registry import given_env
from jaxzero.runs.agents import is_trained, make_agent, require_env
from jaxzero.runs.player import Player
from jaxzero.runs.run import Run, load_to_play
from jaxzero.runs.user_algorithms import UserAlgorithm
from jaxzero.storage.checkpoints import Checkpoints
from jaxzero.storage.folder import RunFolder
from jaxzero.storage.weights import Weights

MAX_ENTRANTS = 64
LONE_RUN_SNAPSHOTS = 10

Entry = str | Path | Player | Agent
Entries = Iterable[str | Path | Player] | Mapping[str, Entry]


class Entrant(NamedTuple):
    """An agent in a tournament. A trained one also has its run, and the training behind it."""

    agent: Agent
    run: str | None = None
    seconds: float | None = None
    env_steps: int | None = None
    updates: int | None = None


def make_entrants(
    agents: Entries,
    env: str | Env | None,
    simulations: int | None,
    snapshots: int | None,
    algorithms: Sequence[Algorithm | UserAlgorithm],
    engine: EngineConfig | None,
) -> tuple[Env, dict[str, Entrant]]:
    """Returns the game, and the entrants by name, for the arguments of `tournament`."""
    entries = list(agents.items() if isinstance(agents, Mapping) else _with_names(agents))
    if (count := checked("snapshots", snapshots, Whole | None)) is None:
        count = LONE_RUN_SNAPSHOTS if len(entries) == 1 else 0
    _check_names([name for name, _ in entries], least=1)
    game, players = _load_players(entries, given_env(env), algorithms)
    if game.num_players == 1:
        raise UserError(f"{game.name} has one player, and so no opponents; use `jaxzero eval`")
    field: list[tuple[str, Entry]] = []
    for name, entry in entries:
        field += _with_snapshots(name, players[name], count) if name in players else [(name, entry)]
    _check_names([name for name, _ in field], least=2)

    def make_entrant(entry: Entry) -> Entrant:
        if isinstance(entry, Agent):
            return Entrant(entry)
        if not isinstance(entry, Player):
            return Entrant(make_agent(entry, game, engine=engine))
        return Entrant(
            agent=entry.agent(simulations),
            run=str(entry.path),
            seconds=entry.totals["seconds"],
            env_steps=int(entry.totals["env_steps"]),
            updates=int(entry.totals["updates"]),
        )

    return game, {name: make_entrant(entry) for name, entry in field}


def _with_names(agents: Iterable[str | Path | Player]) -> Iterator[tuple[str, Entry]]:
    """Yields each agent with its name. A folder of seeds or a sweep yields each of its runs."""
    for agent in [agents] if isinstance(agents, str | Path | Player) else agents:
        if isinstance(agent, Player):
            yield str(Weights(agent.path, agent.snapshot)), agent
        elif not isinstance(agent, str | Path):
            raise UserError("an agent of your own needs a name; give a dict of names and agents")
        elif is_trained(agent) and (folder := RunFolder(Path(agent))).all_runs != [folder]:
            yield from ((str(run.path), run.path) for run in _with_weights(folder.all_runs))
        else:
            yield str(agent), agent


def _with_weights(runs: list[RunFolder]) -> list[RunFolder]:
    """Leaves out the runs with no checkpoint, such as those that diverged, unless all are so."""
    unsaved = [run for run in runs if not Checkpoints(run.checkpoints).iterations()]
    if unsaved == runs:
        return runs
    for run in unsaved:
        logging.getLogger("jaxzero").warning("warning: %s has no checkpoint to enter", run.path)
    return [run for run in runs if run not in unsaved]


def _load_players(
    entries: list[tuple[str, Entry]],
    game: Env | None,
    algorithms: Sequence[Algorithm | UserAlgorithm],
) -> tuple[Env, dict[str, Player]]:
    """Returns the one game that all `entries` play, and the trained agents among them."""
    players: dict[str, Player] = {}
    for name, entry in entries:
        if isinstance(entry, str | Path) and is_trained(entry):
            entry = load_to_play(entry, game, algorithms, beside=players.values())
        if isinstance(entry, Player):
            players[name], game = entry, game or entry.env
            its, ours = (as_call(x.name, written_arguments(x)) for x in (entry.env, game))
            if its != ours:
                raise UserError(f"{name} plays {its}, not {ours}; leave it out")
    return require_env(game, entries[0][0]), players


def _with_snapshots(name: str, player: Player, count: int) -> list[tuple[str, Player]]:
    """Returns up to `count` evenly spread snapshots of a run, ending with its last weights."""
    if count < 2 or not isinstance(player, Run) or player.snapshot is not None:
        return [(name, player)]
    last = player.totals["iteration"]
    if not (earlier := [iteration for iteration in player.snapshots if iteration < last]):
        raise UserError(f"{name} has no earlier snapshots; train with --snapshot-every N for some")
    places = np.linspace(0, len(earlier), min(count, len(earlier) + 1)).round().astype(int)
    chosen = [dataclasses.replace(player, snapshot=earlier[place]) for place in places[:-1]]
    return [*((f"{name}@{each.snapshot}", each) for each in chosen), (name, player)]


def _check_names(names: list[str], least: int) -> None:
    if not least <= len(names) <= MAX_ENTRANTS:
        raise UserError(f"a tournament has 2 to {MAX_ENTRANTS} agents, not {len(names)}")
    if repeated := [name for name in names if names.count(name) > 1]:
        raise UserError(f"{repeated[0]} is entered twice; name it once")

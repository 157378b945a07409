"""Who plays in a tournament: from names, folders and runs to agents."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxzero.agents.base import Agent
from jaxzero.config.base import Whole, checked
from jaxzero.envs.arguments import as_call, written_arguments
from jaxzero.envs.base import Env
from jaxzero.errors import UserError
from jaxzero.games.registry import given_env
from jaxzero.runs.agents import is_trained, make_agent, named_env
from jaxzero.runs.player import Player
from jaxzero.runs.run import Run, load_to_play
from jaxzero.storage.folder import RunFolder
from jaxzero.storage.weights import Weights

MAX_ENTRANTS = 64
LONE_RUN_SNAPSHOTS = 10

Entry = str | Path | Player | Agent
Entries = Iterable[str | Path | Player] | Mapping[str, Entry]


class Entrant(NamedTuple):
    agent: Agent
    run: str | None = None
    seconds: float | None = None


def enter(
    agents: Entries, env: str | Env | None, simulations: int | None, snapshots: int | None
) -> tuple[Env, dict[str, Entrant]]:
    """The game, and the entrants by name, for the arguments of `tournament`."""
    entries = list(agents.items() if isinstance(agents, Mapping) else _named(agents))
    if (count := checked("snapshots", snapshots, Whole | None)) is None:
        count = LONE_RUN_SNAPSHOTS * (len(entries) == 1)
    _require_field([name for name, _ in entries], least=1)
    game, players = _loaded(entries, given_env(env))
    if game.num_players != 2 or not game.zero_sum:
        raise UserError(f"{game.name} is not a zero-sum game for two; use `jaxzero eval`")
    field: list[tuple[str, Entry]] = []
    for name, entry in entries:
        field += _over_time(name, players[name], count) if name in players else [(name, entry)]
    _require_field([name for name, _ in field], least=2)

    def entrant(entry: Entry) -> Entrant:
        if isinstance(entry, Player):
            return Entrant(entry.agent(simulations), str(entry.path), entry.totals["seconds"])
        return Entrant(entry if isinstance(entry, Agent) else make_agent(entry, game))

    return game, {name: entrant(entry) for name, entry in field}


def _named(agents: Iterable[str | Path | Player]) -> Iterator[tuple[str, Entry]]:
    for agent in [agents] if isinstance(agents, str | Path | Player) else agents:
        if isinstance(agent, Player):
            yield str(Weights(agent.path, agent.snapshot)), agent
        elif not isinstance(agent, str | Path):
            raise UserError("an agent of your own needs a name; give a dict of names and agents")
        elif is_trained(agent) and (seeds := RunFolder(Path(agent)).seeds):
            yield from ((str(seed.path), seed.path) for seed in seeds)
        else:
            yield str(agent), agent


def _loaded(entries: list[tuple[str, Entry]], game: Env | None) -> tuple[Env, dict[str, Player]]:
    """The trained agents among `entries`, and the one game that they play."""
    players: dict[str, Player] = {}
    for name, entry in entries:
        if isinstance(entry, str | Path) and is_trained(entry):
            entry = load_to_play(entry, game, beside=players.values())
        if isinstance(entry, Player):
            players[name], game = entry, game or entry.env
            its, ours = (as_call(x.name, written_arguments(x)) for x in (entry.env, game))
            if its != ours:
                raise UserError(f"{name} plays {its}, not {ours}; leave it out")
    return named_env(game, entries[0][0]), players


def _over_time(name: str, player: Player, count: int) -> list[tuple[str, Player]]:
    if count < 2 or not isinstance(player, Run) or player.snapshot is not None:
        return [(name, player)]
    last = player.totals["iteration"]
    if not (earlier := [iteration for iteration in player.snapshots if iteration < last]):
        raise UserError(f"{name} has no earlier snapshots; train with --snapshot-every N for some")
    places = np.linspace(0, len(earlier), min(count, len(earlier) + 1)).round().astype(int)
    chosen = [dataclasses.replace(player, snapshot=earlier[place]) for place in places[:-1]]
    return [*((f"{name}@{each.snapshot}", each) for each in chosen), (name, player)]


def _require_field(names: list[str], least: int) -> None:
    if not least <= len(names) <= MAX_ENTRANTS:
        raise UserError(f"a tournament has 2 to {MAX_ENTRANTS} agents, not {len(names)}")
    if repeated := [name for name in names if names.count(name) > 1]:
        raise UserError(f"{repeated[0]} is entered twice; name it once")

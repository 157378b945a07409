"""The command `jaxzero check`."""

import dataclasses
from typing import Annotated

import tyro

from jaxzero._utils.trees import describe_arrays
from jaxzero.algorithms.check import check_algorithm
from jaxzero.algorithms.registry import ALGORITHMS
from jaxzero.cli.flags import parse
from jaxzero.cli.output import print_json
from jaxzero.config.base import Count, Whole
from jaxzero.envs.base import has_chance, observation_spec
from jaxzero.envs.check import EMULATED_MOVES, checked_with_warning
from jaxzero.envs.symmetry import symmetry_tables
from jaxzero.errors import UserError
from jaxzero.games.registry import make_env
from jaxzero.runs.recipes import make_algorithm


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """Tests that a game keeps the contract of jaxzero.Env, and says which algorithms fit it."""

    env: Annotated[tyro.conf.Positional[str], tyro.conf.arg(metavar="ENV")]
    """A built-in game, pgx:GAME, an emulator, or your own as my_game.py:Hex."""
    algorithm: str | None = None
    """Also test this algorithm of your own on the game, named as FILE.py:NAME."""
    games: Count = 256
    """How many random games to play."""
    seed: Whole = 0
    """The seed of the random games."""
    json: bool = False
    """Print the result as JSON."""


def main(arguments: list[str]) -> None:
    options = parse(Options, "check", arguments)
    env = make_env(options.env)
    warning = checked_with_warning(env, options.games, options.seed)
    if options.algorithm is not None:
        check_algorithm(make_algorithm(options.algorithm, env=env))
    refusals = {}
    for name, family in ALGORITHMS.items():
        try:
            family.require_fit(env)
        except UserError as error:
            refusals[name] = str(error)
    fits = [name for name in ALGORITHMS if name not in refusals]
    if options.algorithm is not None:
        fits.append(options.algorithm)
    facts = {
        "players": env.num_players,
        "actions": env.num_actions,
        "observation": describe_arrays(observation_spec(env)),
        "symmetries": len(symmetry_tables(env).actions),
        "chance": "unknown" if env.emulated else has_chance(env),
    }
    if options.json:
        report = {"env": env.name} | facts | {"fits": fits, "refusals": refusals}
        print_json(report | {"warning": warning})
    else:
        played = f"{EMULATED_MOVES} moves" if env.emulated else f"{options.games} random games"
        if warning is None:
            print(f"{env.name} passes every check, in {played}.")
        else:
            print(f"{env.name} keeps the contract in {played}, but {warning}.")
        print(", ".join(f"{name}: {value}" for name, value in facts.items()))
        print(*(f"It can be trained with {name}." for name in fits), *refusals.values(), sep="\n")

"""`jaxzero check`."""

import dataclasses
import json
from typing import Annotated

import tyro

from jaxzero.algorithms.registry import ALGORITHMS
from jaxzero.cli.flags import parse
from jaxzero.config.base import Count, Whole
from jaxzero.config.errors import UserError
from jaxzero.envs.check import check_env
from jaxzero.envs.registry import make_env


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """Tests a game against the contract, and says which algorithms fit it."""

    env: Annotated[tyro.conf.Positional[str], tyro.conf.arg(metavar="ENV")]
    """A built-in game, pgx:GAME, or your own as my_game.py:Hex."""
    games: Count = 256
    """How many random games to play."""
    seed: Whole = 0
    json: bool = False
    """Print JSON."""


def main(arguments: list[str]) -> None:
    options = parse(Options, "check", arguments)
    env = make_env(options.env)
    check_env(env, options.games, options.seed)
    refusals = {}
    for name, family in ALGORITHMS.items():
        try:
            family.require_fit(env)
        except UserError as error:
            refusals[name] = str(error)
    fits = [name for name in ALGORITHMS if name not in refusals]
    if options.json:
        print(json.dumps({"env": env.name, "fits": fits, "refusals": refusals}))
    else:
        print(f"{env.name} passes every check, in {options.games} random games.")
        print(*(f"{name} fits it." for name in fits), *refusals.values(), sep="\n")

"""Counts what an H100 would do for a preset, per phase, per simulation and per update.

    python -m benchmarks.kernels pgx-go-9x9-accelerator rainbow-accelerator

It needs the `compile-checks` extra, and no GPU. `hlo.Program.counts` says what is counted.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
import tyro

import jaxzero as jz
from benchmarks import h100, hlo

MOVES_BEFORE = 24
"""The moves that are played before the trees are measured, to get past the openings."""


def main(
    presets: tyro.conf.Positional[list[str]],
    run: Path | None = None,
    phases: tuple[str, ...] = (),
) -> None:
    """Prints a line of JSON for each count.

    Args:
        presets: names of presets, or `.toml` files.
        run: an AlphaZero run of the same game. If the search has an open-ended backup loop, it is
            counted for the turns that this network's trees need. Any other counts one turn.
        phases: the phases to count. By default all are counted.
    """
    h100.mesh()
    for preset in presets:
        algorithm = jz.make_algorithm(preset)
        levels = 1.0 if run is None else backup_levels(jz.load(run), algorithm.config)
        for name, phase in algorithm.phases.items():
            if name in (phases or algorithm.phases):
                program = hlo.Program(h100.compile_phase(algorithm, phase).as_text() or "")
                for unit, counts in count_phase(program, algorithm.config, name, levels):
                    rounded = {kind: round(count, 1) for kind, count in counts.items()}
                    about = {"preset": preset, "phase": name, "per": unit}
                    trees = {} if run is None else {"backup_levels": round(levels, 2)}
                    print(json.dumps(about | rounded | trees), flush=True)


def count_phase(
    program: hlo.Program, config: Any, phase: str, levels: float
) -> Iterator[tuple[str, dict[str, float]]]:
    """Yields the counts for the whole `phase`, and for one turn of its main loop."""

    def turns(loop: hlo.Instruction) -> float:
        # A game's own loops run under `vmap`, and the backup does not.
        return 1 if "vmap" in str(loop) else levels

    yield "phase", program.counts(turns=turns)
    if phase == "self_play" and hasattr(config, "search"):
        yield "simulation", program.counts(program.loop_body(config.search.simulations), turns)
    elif updates := getattr(getattr(config, phase, None), "updates", 0):
        yield "update", program.counts(program.loop_body(updates), turns)


def backup_levels(run: jz.Player, config: Any) -> float:
    """Returns the mean number of levels that a backup climbs, over `config`'s simulations.

    All lanes climb together, so each simulation takes as many as its deepest lane.
    """
    env, lanes = jz.BatchedEnv(run.env), config.self_play.lanes
    algorithm: Any = run.algorithm
    planner = jax.jit(jz.make_planner(run.env, algorithm.network.apply, config.search))
    network, step = run.agent(0), jax.jit(env.step)
    games = env.init(jax.random.key(0), lanes)
    for key in jax.random.split(jax.random.key(1), MOVES_BEFORE):
        decision, _ = network.act(network.params, None, key, env.observe(games))
        games, _ = step(games, jax.random.categorical(key, jax.numpy.log(decision.policy)), key)
    parents = np.asarray(planner(run.params, jax.random.key(2), games.state).tree.parents)
    depths = np.zeros_like(parents)
    for node in range(1, parents.shape[1]):  # A node is numbered after its parent.
        depths[:, node] = depths[np.arange(lanes), parents[:, node]] + 1
    return float(np.mean(depths[:, 1:].max(axis=0) - 1))


if __name__ == "__main__":
    tyro.cli(main)

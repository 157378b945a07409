"""Trains AlphaZero under `pmap`, without `jz.train`. Each device plays its share of the games.

To try it on a CPU, set JAX_NUM_CPU_DEVICES=2.
"""

import jax
import tyro

import jaxzero as jz


def main(preset: str = "tic-tac-toe", iterations: int = 40, seed: int = 0) -> None:
    """Trains a preset on all local devices, and plays its raw network against a random agent.

    Args:
        preset: the name of a preset for a two-player game.
        iterations: the budget for training.
        seed: the random seed for training and for the match.
    """
    algorithm = jz.make_algorithm(preset, iterations=iterations)
    key, devices = jax.random.key(seed), jax.local_device_count()

    step = jax.pmap(lambda s: algorithm.step(s, axis_name="d"), axis_name="d", donate_argnums=0)
    state = jz.split(jax.jit(algorithm.init)(key), devices)
    for iteration in range(1, iterations + 1):
        state, metrics = step(state)
        print(f"iteration {iteration} on {devices} devices: loss {metrics['loss'][0]:.3f}")

    agent = algorithm.agent(jax.device_get(jz.merge(state).shared.params), simulations=0)
    match = jz.play_match(algorithm.env, agent, jz.make_agent("random", algorithm.env), 200, key)
    print(f"the raw network against random: {match.wins} wins, {match.losses} losses")


if __name__ == "__main__":
    tyro.cli(main)

"""Trains MuZero on CartPole, scores it, and draws what its model has learnt."""

import jax
import tyro

import jaxzero as jz


def main(seed: int = 0, episodes: int = 100) -> None:
    """Trains `muzero-cartpole`, and measures the final network.

    Args:
        seed: the random seed for the weights and the episodes.
        episodes: the number of episodes to score, both with the search and without it.
    """
    run = jz.train("muzero-cartpole", seed=seed)
    for name, simulations in {"with search": None, "raw network": 0}.items():
        match = jz.play_match(run.env, run.agent(simulations), None, episodes, jax.random.key(seed))
        print(f"{name}: a mean return of {match.mean_return:.1f} in {episodes} episodes")

    run.plot(run.path / "curves.png")
    # Random pushes at the start give the model a fall, or a recovery, to foresee.
    run.view_model(seed=seed, opening_moves=10).plot(run.path / "model.png", moves=60)
    print(f"Saved the run, curves.png and model.png in {run.path}")


if __name__ == "__main__":
    tyro.cli(main)

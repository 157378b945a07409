"""Times how soon jaxzero's preset and a tuned Stable-Baselines3 agent each solve CartPole.

It needs `pip install stable-baselines3`, which jaxzero does not depend on.
"""

import importlib
import math
import tempfile
import time
from typing import Literal

import jax
import tyro

import jaxzero as jz

Algorithm = Literal["dqn", "ppo"]
SOLVED, EPISODES, SCREENED = 475, 100, 5
# The environments, steps and settings for CartPole-v1 in RL Baselines3 Zoo's hyperparams folder.
ZOO_DQN = (
    1,
    50_000,
    {
        "learning_rate": 2.3e-3,
        "batch_size": 64,
        "buffer_size": 100_000,
        "learning_starts": 1000,
        "gamma": 0.99,
        "target_update_interval": 10,
        "train_freq": 256,
        "gradient_steps": 128,
        "exploration_fraction": 0.16,
        "exploration_final_eps": 0.04,
        "policy_kwargs": {"net_arch": [256, 256]},
    },
)
ZOO_PPO = (
    8,
    100_000,
    {
        "n_steps": 32,
        "batch_size": 256,
        "gae_lambda": 0.8,
        "gamma": 0.98,
        "n_epochs": 20,
        "ent_coef": 0.0,
        "learning_rate": lambda remaining: 1e-3 * remaining,
        "clip_range": lambda remaining: 0.2 * remaining,
    },
)
ZOO_CHECK_EVERY = 256  # The weights of both change every 256 steps.
CHECK_EVERY = 5


def time_jaxzero(algorithm: Algorithm, seed: int) -> tuple[float, float]:
    """Returns the seconds to solve CartPole, with compilation and without, not counting scoring."""
    with tempfile.TemporaryDirectory() as folder:
        preset = f"{algorithm}-cartpole"
        run = jz.train(preset, seed=seed, out=folder, snapshot_every=CHECK_EVERY, progress=False)
        seconds, agent = jz.curves(run)["seconds"].mean, run.agent()
        for iteration in run.snapshots:
            learner = agent._replace(params=jz.load(f"{folder}@{iteration}").params)
            match = jz.play_match(run.env, learner, None, EPISODES, jax.random.key(seed))
            if match.mean_return >= SOLVED:
                return seconds[iteration - 1], seconds[iteration - 1] - seconds[0]
    return math.inf, math.inf


def time_stable_baselines(algorithm: Algorithm, seed: int) -> float:
    """Returns the seconds to solve CartPole, not counting the time spent on scoring."""
    from stable_baselines3 import DQN, PPO
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.evaluation import evaluate_policy

    kind, lanes, steps, settings = (DQN, *ZOO_DQN) if algorithm == "dqn" else (PPO, *ZOO_PPO)
    model = kind("MlpPolicy", make_vec_env("CartPole-v1", lanes, seed), seed=seed, **settings)
    few, games = (make_vec_env("CartPole-v1", count, seed) for count in (SCREENED, EPISODES))
    began, scoring, solved_after = time.perf_counter(), 0.0, math.inf

    def unsolved(*_: object) -> bool:
        nonlocal scoring, solved_after
        if model.num_timesteps % ZOO_CHECK_EVERY == 0:
            now = time.perf_counter()
            has_a_chance = evaluate_policy(model, few, SCREENED)[0] >= SOLVED * 0.7
            if has_a_chance and evaluate_policy(model, games, EPISODES)[0] >= SOLVED:
                solved_after = now - began - scoring
            scoring += time.perf_counter() - now
        return solved_after == math.inf

    model.learn(steps, callback=unsolved)
    return solved_after


def main(algorithm: Algorithm = "dqn", seeds: int = 3) -> None:
    """Prints the seconds that each takes to a greedy mean return of 475 over 100 episodes.

    Args:
        algorithm: the algorithm of both sides.
        seeds: the number of seeds, counted from 0. A run that never reaches 475 shows inf.
    """
    jax.config.update("jax_enable_compilation_cache", False)
    # A run imports this, and it imports PyTorch if it can. Neither side is charged for imports.
    importlib.import_module("tensorboardX")
    for seed in range(seeds):
        jax.clear_caches()
        cold, warm = time_jaxzero(algorithm, seed)
        print(
            f"seed {seed}: jaxzero {cold:.1f} s, or {warm:.1f} s without compiling; "
            f"Stable-Baselines3 {time_stable_baselines(algorithm, seed):.1f} s",
            flush=True,
        )


if __name__ == "__main__":
    tyro.cli(main)

"""PPO's presets."""

from jaxzero.algorithms.common.presets import Preset, Settings

KUHN_3: Settings = {
    "env": "kuhn(players=3)",
    "minutes": 2,
    "cpu_devices": 4,
    "discount": 1,
    "network": {"width": 32, "blocks": 1, "critic": "true-state"},
    "self_play": {"lanes": 512, "moves": 16},
    # A critic lags behind the policy, so bootstrapping from it widens the policy's circling.
    "learn": {"epochs": 1, "clip": 0.1, "trace_decay": 1, "average": 0.995},
    # With less entropy at the end, rare information states are forgotten, and NashConv rises.
    "regularisation": {"entropy": 0.06, "final_entropy": 0.009, "kl": 0.05, "magnet": 0.5},
    "optimizer": {"learning_rate": 3e-3},
    "evaluation": {"every": 500, "opponents": []},
}

LIARS_DICE: Settings = KUHN_3 | {
    "env": "liars-dice",
    "minutes": 5,
    "network": {"width": 96, "blocks": 1, "critic": "true-state"},
    "regularisation": {"entropy": 0.05, "final_entropy": 0.014, "kl": 0.05, "magnet": 0.5},
    "optimizer": {"name": "muon", "learning_rate": 3e-3, "muon_learning_rate": 0.01},
}

PHANTOM_TIC_TAC_TOE: Settings = LIARS_DICE | {
    "env": "phantom-tic-tac-toe",
    "minutes": 10,
    "evaluation": {"every": 500, "opponents": ["random"]},
}

CARTPOLE: Settings = {
    "env": "cartpole",
    "iterations": 150,
    "unoptimised": True,
    "discount": 0.98,
    "network": {"width": 32, "blocks": 0, "critic": "separate"},
    "self_play": {"lanes": 16, "moves": 32},
    "learn": {"reward_scale": 0.05, "normalise_advantages": True},
    "play": {"greedy": True},
    "optimizer": {"learning_rate": 5e-3},
    "evaluation": {"every": 0},
}

PRESETS = {
    "ppo-cartpole": Preset("PPO on CartPole", "ppo", CARTPOLE),
    "ppo-kuhn-3": Preset("MMD on Kuhn poker for three", "ppo", KUHN_3),
    "ppo-liars-dice": Preset("MMD on Liar's Dice", "ppo", LIARS_DICE),
    "ppo-phantom-tic-tac-toe": Preset("MMD on Phantom Tic-Tac-Toe", "ppo", PHANTOM_TIC_TAC_TOE),
    "ppo": Preset("PPO on any --env, sized from the game", "ppo", {"cpu_devices": 4}, sized=True),
}

"""MuZero's presets."""

from jaxzero.algorithms.common.presets import Preset, Settings

# Values are in units of 500, so a scale of 5 makes a move's worth of life about half a logit.
CARTPOLE_SEARCH = {"value_scale": 5.0, "prior_temperature": 1.2}
MUZERO_CARTPOLE: Settings = {
    "env": "cartpole",
    "iterations": 200,
    "discount": 0.99,
    "network": {"width": 64, "blocks": 0, "latent": 32, "bins": 31},
    "search": CARTPOLE_SEARCH | {"simulations": 6},
    "play": CARTPOLE_SEARCH | {"simulations": 16},
    "self_play": {"lanes": 32, "moves": 16},
    "replay": {"capacity": 2**15},
    "learn": {"batch": 128, "updates": 16, "unroll": 3, "bootstrap": "network", "average": 0.9},
    "optimizer": {"name": "adamw", "learning_rate": 3e-3, "max_gradient_norm": 5},
    "evaluation": {"every": 0},
}

MUZERO_TIC_TAC_TOE: Settings = {
    "env": "tic-tac-toe",
    "iterations": 150,
    "network": {"width": 128, "blocks": 1, "latent": 64, "bins": 5},
    "search": {"simulations": 12, "prior_temperature": 2.5},
    "self_play": {"lanes": 64, "moves": 16, "random_share": 0.7},
    "replay": {"capacity": 2**14},
    "learn": {"batch": 256, "updates": 16, "unroll": 2, "return_steps": 0},
    "evaluation": {"every": 0},
}

MUZERO_CONNECT_FOUR: Settings = {
    "env": "connect-four",
    "minutes": 20,
    "cpu_devices": 4,
    "network": {
        "torso": "lines",
        "width": 128,
        "blocks": 1,
        "latent": 96,
        "part_latent": 24,
        "bins": 5,
    },
    "search": {"simulations": 6, "considered_actions": 4, "prior_temperature": 2.5},
    "self_play": {
        "lanes": 256,
        "moves": 16,
        "opening_moves": 6,
        "random_opening_share": 0.5,
        "random_share": 0.05,
    },
    "replay": {"capacity": 2**19},
    "learn": {"batch": 512, "updates": 12, "unroll": 3, "return_steps": 6, "average": 0.9},
    "optimizer": {"muon_learning_rate": 0.03},
    "evaluation": {"every": 200, "opponents": ["minimax:2"]},
}


PRESETS = {
    "muzero-cartpole": Preset("MuZero on CartPole", "muzero", MUZERO_CARTPOLE),
    "muzero-tic-tac-toe": Preset(
        "MuZero on tic-tac-toe, until it never loses", "muzero", MUZERO_TIC_TAC_TOE
    ),
    "muzero-connect-four": Preset(
        "MuZero on Connect Four, tuned for a CPU", "muzero", MUZERO_CONNECT_FOUR
    ),
    "muzero": Preset(
        "MuZero on any --env, sized from the game", "muzero", {"cpu_devices": 4}, sized=True
    ),
}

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

# Values are in the game's points, so a scale of 0.04 makes half a point about a logit.
# A softer policy lands, but never keeps still for long enough to earn the bonus for resting.
# Nor does a search that goes much deeper than the model is unrolled.
LANDER_SEARCH = {
    "simulations": 6,
    "considered_actions": 4,
    "value_scale": 0.04,
    "prior_temperature": 1.1,
}
MUZERO_LUNAR_LANDER: Settings = {
    "env": "gym:LunarLander-v3",
    "minutes": 15,
    "discount": 0.99,
    "network": {"width": 128, "blocks": 1, "latent": 64, "bins": 61, "value_limit": 400},
    "search": LANDER_SEARCH,
    "play": LANDER_SEARCH,
    "self_play": {"lanes": 64, "moves": 16},
    "replay": {"capacity": 2**17},
    "learn": {"batch": 256, "updates": 12, "unroll": 3, "bootstrap": "network", "average": 0.95},
    "optimizer": {"muon_learning_rate": 0.01},
    "evaluation": {"every": 0},
}

# The choices differ by about 1% in value. Without the high value weight, the noise of the other
# losses blurs that. A search of more simulations would go deeper than the model is unrolled.
PIG_SEARCH = {"simulations": 6, "value_scale": 1.0, "prior_temperature": 1.5}
MUZERO_PIG: Settings = {
    "env": "pig",
    "minutes": 10,
    "cpu_devices": 4,
    "network": {"width": 64, "blocks": 1, "latent": 32, "bins": 5, "chance_codes": 6},
    "search": PIG_SEARCH,
    "play": PIG_SEARCH | {"value_scale": 0.2},
    "self_play": {"lanes": 512, "moves": 16, "random_share": 0.05},
    "replay": {"capacity": 2**19, "priority_exponent": 0},
    "learn": {
        "batch": 1024,
        "updates": 8,
        "unroll": 1,
        "return_steps": 3,
        "bootstrap": "network",
        "value_weight": 20,
        "average": 0.98,
    },
    "optimizer": {"muon_learning_rate": 0.01, "learning_rate": 7e-4, "decay_start": 0.3},
    "evaluation": {"every": 200, "opponents": ["optimal"], "games": 400},
}

# Values are in units of 100,000 points, so a scale of 200 makes ten points about a logit. The
# model's Q-values are noisy, and small steps let the policy average them over many iterations.
MUZERO_2048: Settings = {
    "env": "2048",
    "minutes": 30,
    "cpu_devices": 4,
    "discount": 0.993,
    "network": {
        "torso": "directions",
        "width": 112,
        "blocks": 0,
        "column_channels": 48,
        "latent": 48,
        "part_latent": 48,
        "bins": 51,
        "value_limit": 6000,
        "chance_codes": 4,
    },
    "search": {"simulations": 4, "value_scale": 200.0, "prior_temperature": 1.15},
    "play": {"simulations": 4, "value_scale": 60.0},
    "self_play": {"lanes": 512, "moves": 16},
    "replay": {"capacity": 2**18, "priority_exponent": 0},
    "learn": {
        "batch": 1024,
        "updates": 8,
        "unroll": 1,
        "return_steps": 5,
        "bootstrap": "network",
        "symmetries": False,
        "average": 0.95,
    },
    "optimizer": {"muon_learning_rate": 0.015, "decay_start": 0.1},
    "evaluation": {"every": 0},
}


PRESETS = {
    "muzero-cartpole": Preset("MuZero on CartPole", "muzero", MUZERO_CARTPOLE),
    "muzero-tic-tac-toe": Preset(
        "MuZero on tic-tac-toe, until it never loses", "muzero", MUZERO_TIC_TAC_TOE
    ),
    "muzero-connect-four": Preset(
        "MuZero on Connect Four, tuned for a CPU", "muzero", MUZERO_CONNECT_FOUR
    ),
    "muzero-lunar-lander": Preset(
        "MuZero on Gymnasium's Lunar Lander, an emulator", "muzero", MUZERO_LUNAR_LANDER
    ),
    "muzero-pig": Preset("Stochastic MuZero on Pig, a game with a die", "muzero", MUZERO_PIG),
    "muzero-2048": Preset("Stochastic MuZero on 2048", "muzero", MUZERO_2048),
    "muzero": Preset(
        "MuZero on any --env, sized from the game", "muzero", {"cpu_devices": 4}, sized=True
    ),
}

"""DQN's presets."""

from jaxzero.algorithms.common.presets import Preset, Settings

MUON = {
    "name": "muon",
    "muon_learning_rate": 0.01,
    "muon_steps": 3,
    "learning_rate": 3e-3,
    "decay_start": 0.1,
}

# An episode is 23 moves, so every iteration ends one in each lane.
DQN_CATCH: Settings = {
    "env": "catch",
    "iterations": 2300,
    "discount": 0.96,
    "network": {"torso": "columns", "frames": 4, "channels": 4, "width": 64},
    "self_play": {"lanes": 64, "moves": 23, "epsilon_end": 0.03},
    "replay": {"priority_exponent": 0.8},
    "learn": {"batch": 256, "updates": 6, "double": False, "target_rate": 0.2},
    "optimizer": MUON | {"muon_learning_rate": 0.02},
    "evaluation": {"every": 0},
}

RAINBOW: Settings = DQN_CATCH | {
    "iterations": 3500,
    "network": DQN_CATCH["network"] | {"noisy": True, "atoms": 21, "value_min": 0, "value_max": 1},
    "self_play": DQN_CATCH["self_play"] | {"epsilon_start": 0, "epsilon_end": 0},
    "learn": DQN_CATCH["learn"] | {"double": True},
}

NO_REPLAY = {"return_steps": 1, "trace_decay": 0.65, "target_steps": 0}
PQN_CATCH: Settings = DQN_CATCH | {
    "iterations": 1800,
    "self_play": {"lanes": 128, "moves": 23},
    "replay": {"capacity": 0},
    "learn": NO_REPLAY | {"batch": 16, "updates": 8},
    "optimizer": MUON,
}

DQN_CATCH_MEMORY: Settings = PQN_CATCH | {
    "iterations": None,
    "minutes": 10,
    "network": {"torso": "columns", "channels": 4, "width": 64, "layers": 1, "memory": 96},
    "self_play": {"lanes": 64, "moves": 46, "epsilon_decay_end": 0.02, "epsilon_end": 0.01},
    "learn": NO_REPLAY | {"batch": 16, "updates": 4, "burn_in": 2},
}

DQN_CARTPOLE: Settings = {
    "env": "cartpole",
    "iterations": 300,
    "quick_compile": True,
    "network": {"width": 64},
    "self_play": {"lanes": 64, "moves": 8, "epsilon_end": 0.1, "epsilon_decay_end": 0.1},
    "replay": {"priority_exponent": 0},
    "learn": {
        "batch": 128,
        "updates": 16,
        "return_steps": 8,
        "double": False,
        "target_rate": 0.2,
        "reward_scale": 0.05,
        "average": 0.95,
    },
    "optimizer": {"learning_rate": 4e-3},
    "evaluation": {"every": 0},
}

DQN_BREAKOUT: Settings = {
    "env": "pgx:minatar-breakout",
    "minutes": 20,
    "cpu_devices": 4,
    "network": {"width": 192},
    "self_play": {"lanes": 256, "moves": 32, "epsilon_decay_end": 0.03, "epsilon_end": 0.005},
    "replay": {"capacity": 0},
    "learn": NO_REPLAY | {"batch": 32, "updates": 8},
    "optimizer": MUON | {"learning_rate": 2e-3, "max_gradient_norm": 10},
    "evaluation": {"every": 0},
}

NATURE_NETWORK = {
    "torso": "nature",
    "frames": 4,
    "channels": 32,
    "width": 512,
    "layers": 1,
    "layer_norm": False,
}
DQN_PONG: Settings = {
    "env": "atari:pong",
    "minutes": 20,
    "cpu_devices": 4,
    "network": NATURE_NETWORK | {"channels": 16, "width": 256},
    "self_play": {"lanes": 16, "moves": 16, "epsilon_decay_end": 0.1, "epsilon_end": 0.01},
    "replay": {"capacity": 100_000, "start": 10_000},
    "learn": {
        "batch": 32,
        "updates": 32,
        "return_steps": 8,
        "double": False,
        "huber": 1,
        "reward_limit": 1,
        "target_steps": 2000,
        "target_rate": 1,
    },
    "optimizer": {"learning_rate": 5e-4, "max_gradient_norm": 10},
    "evaluation": {"every": 0},
}

DQN_MARIO: Settings = {
    "env": "mario:1-1",
    "iterations": 50_000,
    "cpu_devices": 4,
    "discount": 0.9,
    "network": NATURE_NETWORK | {"dueling": False},
    "self_play": {"lanes": 12, "moves": 16, "epsilon_decay_end": 0.95, "epsilon_end": 0.1},
    "replay": {"capacity": 100_008, "start": 100_000, "priority_exponent": 0},
    "learn": {
        "batch": 32,
        "updates": 64,
        "return_steps": 1,
        "huber": 1,
        "target_steps": 10_000,
        "target_rate": 1,
    },
    "optimizer": {"learning_rate": 2.5e-4, "schedule": "constant"},
    "evaluation": {"every": 0},
}


PRESETS = {
    "dqn-catch": Preset("DQN on Catch, from four frames", "dqn", DQN_CATCH),
    "rainbow": Preset("DQN with all six of Rainbow's additions, on Catch", "dqn", RAINBOW),
    "pqn-catch": Preset("Q(lambda) from many actors and no replay, on Catch", "dqn", PQN_CATCH),
    "dqn-catch-memory": Preset("A recurrent DQN on Catch", "dqn", DQN_CATCH_MEMORY),
    "dqn-cartpole": Preset("DQN on CartPole", "dqn", DQN_CARTPOLE),
    "dqn-breakout": Preset("Q(lambda) on MinAtar's Breakout", "dqn", DQN_BREAKOUT),
    "dqn-pong": Preset("DQN on Atari's Pong", "dqn", DQN_PONG),
    "dqn-mario": Preset("Double DQN on Mario, as in the MadMario tutorial", "dqn", DQN_MARIO),
    "dqn": Preset("DQN on any --env, sized from the game", "dqn", {}, sized=True),
}

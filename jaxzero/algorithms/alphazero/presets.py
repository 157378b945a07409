"""AlphaZero's presets."""

from jaxzero.algorithms.common.presets import Preset, Settings

CONNECT_FOUR: Settings = {
    "env": "connect-four",
    "minutes": 10,
    "cpu_devices": 4,
    "search_value_share": 0.15,
    "network": {"torso": "lines", "width": 128, "blocks": 2, "column_channels": 64},
    "search": {"simulations": 6, "considered_actions": 3, "prior_temperature": 2.5},
    "play": {"policy": "gumbel"},
    "self_play": {
        "lanes": 512,
        "moves": 16,
        "sampled_moves": 0,
        "opening_moves": 6,
        "random_opening_share": 0.7,
        "fork_share": 0.8,
    },
    "replay": {"capacity": 2**20, "initial_window": 0.05},
    "learn": {"batch": 2048, "updates": 12, "average": 0.95},
    "optimizer": {"muon_learning_rate": 0.05},
    "evaluation": {"every": 50, "opponents": ["random", "minimax:2"]},
}

CONNECT_FOUR_HOUR: Settings = CONNECT_FOUR | {
    "minutes": 60,
    "network": {"torso": "lines", "width": 192, "blocks": 2, "column_channels": 96},
    "search": CONNECT_FOUR["search"] | {"simulations": 8},
    "play": {"policy": "gumbel", "simulations": 256, "prior_temperature": 1.5, "value_scale": 0.1},
    "self_play": CONNECT_FOUR["self_play"] | {"lanes": 1024},
    "replay": {"capacity": 2**22, "initial_window": 0.03},
    "learn": {"batch": 4096, "updates": 10, "average": 0.98},
    "optimizer": {"muon_learning_rate": 0.04},
}

TIC_TAC_TOE: Settings = {
    "env": "tic-tac-toe",
    "iterations": 80,
    "search_value_share": 1.0,
    "network": {"torso": "mlp", "width": 96, "blocks": 1},
    "search": {"simulations": 12, "prior_temperature": 2.5},
    "play": {"simulations": 32},
    "self_play": {"lanes": 128, "moves": 16, "random_share": 0.7},
    "replay": {"capacity": 2**14},
    "learn": {"batch": 512, "updates": 16},
    "evaluation": {"every": 40, "opponents": ["random", "minimax:9"]},
}

SOGO: Settings = CONNECT_FOUR | {
    "env": "sogo",
    "network": {"torso": "cube", "width": 96, "blocks": 1, "column_channels": 48},
    "search": {"simulations": 8, "considered_actions": 4, "prior_temperature": 2.5},
    "self_play": CONNECT_FOUR["self_play"] | {"opening_moves": 4},
    "optimizer": {"muon_learning_rate": 0.03, "learning_rate": 0.005},
    "evaluation": {"every": 100, "opponents": ["minimax:2"]},
}

SMALL_OTHELLO: Settings = SOGO | {
    "env": "othello-6x6",
    "network": {"torso": "mlp", "width": 192, "blocks": 2},
    "self_play": CONNECT_FOUR["self_play"],
    "optimizer": {"muon_learning_rate": 0.03},
}

PIG: Settings = {
    "env": "pig",
    "minutes": 5,
    "cpu_devices": 4,
    "search_value_share": 0.15,
    "network": {"torso": "mlp", "width": 64, "blocks": 1},
    "search": {"simulations": 14, "value_scale": 1.0, "prior_temperature": 2.0},
    "play": {"exploration": 0.5},
    "self_play": {"lanes": 512, "moves": 16},
    "replay": {"capacity": 2**20, "initial_window": 0.05},
    "learn": {"batch": 2048, "updates": 8, "average": 0.98},
    "optimizer": {"decay_start": 0.2},
    "evaluation": {"every": 200, "opponents": ["optimal"]},
}

# Values are in units of 100,000 points, so a scale of 200 makes ten points about a logit.
SEARCH_2048 = {"afterstates": True, "value_scale": 200.0, "prior_temperature": 2.0}
GAME_2048: Settings = {
    "env": "2048",
    "minutes": 20,
    "cpu_devices": 4,
    "discount": 0.999,
    "search_value_share": 0.1,
    "network": {"torso": "tuples"},
    "search": SEARCH_2048 | {"simulations": 4},
    "play": SEARCH_2048 | {"policy": "gumbel", "simulations": 64},
    "self_play": {"lanes": 128, "moves": 64, "sampled_moves": 0},
    "replay": {"capacity": 2**17},
    "learn": {"batch": 4096, "updates": 2, "symmetries": False, "value_weight": 1000.0},
    "optimizer": {"name": "adamw", "learning_rate": 0.004, "weight_decay": 0, "decay_start": 0.1},
    "evaluation": {"every": 0},
}

GO: Settings = {
    "env": "go",
    "minutes": 10,
    "cpu_devices": 4,
    "quick_compile": True,
    "search_value_share": 0.08,
    "network": {"torso": "grid", "width": 32, "blocks": 3, "ownership": True},
    "search": {
        "simulations": 4,
        "considered_actions": 4,
        "prior_temperature": 1.15,
        "value_scale": 2.0,
        "sensible_moves": True,
        "score_share": 0.5,
    },
    "play": {
        "simulations": 800,
        "prior_temperature": 1.7,
        "exploration": 0.5,
        "first_play_reduction": 0.1,
        "sensible_moves": True,
        "score_share": 0.5,
    },
    "self_play": {"lanes": 64, "moves": 16, "opening_moves": 4, "random_opening_share": 0.3},
    # A target is one small step from the policy that made it, so old ones hold the policy back.
    "replay": {"capacity": 2**16, "initial_window": 0.2},
    "learn": {"batch": 128, "updates": 13, "average": 0.95},
    "growth": {"sizes": [5, 7], "until": 0.4},
    "evaluation": {"every": 0},
}

GO_HOUR: Settings = GO | {
    "minutes": 60,
    "network": GO["network"] | {"width": 48, "blocks": 5},
    "self_play": GO["self_play"] | {"lanes": 128},
    "replay": {"capacity": 3 * 2**15, "initial_window": 0.25},
    "learn": {"batch": 256, "updates": 13, "average": 0.97},
    "growth": {"sizes": [5, 7], "until": 0.2},
}

OTHELLO: Settings = {
    "env": "othello",
    "minutes": 20,
    "cpu_devices": 4,
    "search_value_share": 0.1,
    "network": GO["network"],
    "search": {
        "simulations": 4,
        "considered_actions": 4,
        "prior_temperature": 1.25,
        "value_scale": 1.0,
        "score_share": 0.5,
    },
    "play": GO["play"] | {"sensible_moves": False},
    "self_play": {"lanes": 128, "moves": 16, "opening_moves": 8, "random_opening_share": 0.3},
    "replay": GO_HOUR["replay"],
    "learn": {"batch": 256, "updates": 10, "average": 0.95},
    "evaluation": {"every": 0},
}


def _for_one_accelerator(
    env: str,
    *,
    minutes: int,
    width: int,
    blocks: int,
    simulations: int,
    considered: int,
    window: float,
) -> Settings:
    """The first replay `window` is a share of each lane's 1,024 moves, and must hold a game."""
    return {
        "env": env,
        "minutes": minutes,
        "network": {"torso": "resnet", "width": width, "blocks": blocks, "dtype": "bfloat16"},
        "search": {
            "simulations": simulations,
            "considered_actions": considered,
            "prior_temperature": 2.0,
        },
        "self_play": CONNECT_FOUR["self_play"] | {"lanes": 4096, "moves": 8},
        "replay": {"capacity": 2**22, "initial_window": window},
        "learn": {"batch": 4096, "updates": 16, "average": 0.95},
        "evaluation": {"every": 100},
    }


SIZED = "sized for one GPU or TPU (unmeasured)"
PGX_OTHELLO = _for_one_accelerator(
    "pgx:othello", minutes=30, width=128, blocks=6, simulations=16, considered=8, window=0.125
)
PGX_GO = _for_one_accelerator(
    "pgx:go_9x9", minutes=120, width=128, blocks=6, simulations=32, considered=16, window=0.16
)


def _with_a_larger_grid(game: str, tuned: Settings, former: Settings) -> Preset:
    """Returns a CPU's preset at the sizes of `former`, its accelerator form on the game of pgx."""
    sizes = {name: former[name] for name in ("minutes", "learn", "evaluation")}
    search = {name: former["search"][name] for name in ("simulations", "considered_actions")}
    settings = tuned | sizes
    settings |= {
        "network": tuned["network"] | former["network"] | {"torso": "grid"},
        "search": tuned["search"] | search,
        "self_play": tuned["self_play"] | {"lanes": 4096, "moves": 8},
        "replay": {"capacity": 2**22, "initial_window": 0.25},
        "growth": {"sizes": []},
        "quick_compile": False,
    }
    return Preset(f"AlphaZero on {game}, {SIZED}", "alphazero", settings, on_former_game=former)


PRESETS = {
    "connect-four": Preset("AlphaZero on Connect Four, tuned for a CPU", "alphazero", CONNECT_FOUR),
    "connect-four-hour": Preset(
        "AlphaZero on Connect Four, as the shipped network was trained",
        "alphazero",
        CONNECT_FOUR_HOUR,
    ),
    "tic-tac-toe": Preset("AlphaZero on tic-tac-toe, to perfect play", "alphazero", TIC_TAC_TOE),
    "sogo": Preset("AlphaZero on Sogo, four in a line in a cube", "alphazero", SOGO),
    "othello-6x6": Preset("AlphaZero on Othello's small board", "alphazero", SMALL_OTHELLO),
    "go-9x9": Preset("AlphaZero on 9x9 Go, tuned for a CPU", "alphazero", GO),
    "go-9x9-hour": Preset("AlphaZero on 9x9 Go, for an hour on a CPU", "alphazero", GO_HOUR),
    "othello": Preset("AlphaZero on Othello, tuned for a CPU", "alphazero", OTHELLO),
    "pig": Preset("AlphaZero on Pig, a game with a die", "alphazero", PIG),
    "alphazero-2048": Preset("AlphaZero on 2048, a game for one player", "alphazero", GAME_2048),
    "connect-four-accelerator": Preset(
        f"AlphaZero on Connect Four, {SIZED}",
        "alphazero",
        _for_one_accelerator(
            "connect-four", minutes=5, width=64, blocks=5, simulations=16, considered=4, window=0.05
        )
        | {"play": CONNECT_FOUR["play"]},
    ),
    "othello-accelerator": _with_a_larger_grid("Othello", OTHELLO, PGX_OTHELLO),
    "go-9x9-accelerator": _with_a_larger_grid("9x9 Go", GO, PGX_GO),
    "pgx-othello-accelerator": Preset(
        f"AlphaZero on pgx's Othello, {SIZED}", "alphazero", PGX_OTHELLO
    ),
    "pgx-go-9x9-accelerator": Preset(f"AlphaZero on pgx's 9x9 Go, {SIZED}", "alphazero", PGX_GO),
    # Devices are made before the game is, so they cannot wait for the sizing.
    "alphazero": Preset(
        "AlphaZero on any --env, sized from the game", "alphazero", {"cpu_devices": 4}, sized=True
    ),
}

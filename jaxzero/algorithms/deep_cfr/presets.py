"""Deep CFR's presets."""

from jaxzero.algorithms.common.presets import Preset, Settings

LEDUC: Settings = {
    "env": "leduc",
    "minutes": 4.9,
    "traversal": {"count": 2048, "nodes": 41},  # As many as a traversal can have.
    "regrets": {"discounted": True, "reward_scale": 0.5, "value_weight": 0.01},
    "advantage": {"restart": False, "capacity": 2**15, "updates": 220},
    "strategy": {"per_seat": False, "weight_power": 2, "capacity": 2**21, "updates": 50},
    "evaluation": {"every": 100, "opponents": []},
}

KUHN_FIT = {"network": {"width": 32}, "optimizer": {"learning_rate": 0.01}}
KUHN: Settings = LEDUC | {
    "env": "kuhn",
    "minutes": None,
    "iterations": 500,
    "traversal": {"count": 8192, "nodes": 8},
    "regrets": {"discounted": True, "value_weight": 0.01},
    "advantage": LEDUC["advantage"] | KUHN_FIT | {"updates": 100},
    "strategy": LEDUC["strategy"] | KUHN_FIT | {"updates": 30},
}

LEDUC_CLASSIC: Settings = {
    "env": "leduc",
    "minutes": 9.8,
    "traversal": LEDUC["traversal"] | {"count": 4096},
    "regrets": {"reward_scale": 0.5, "value_weight": 0.01},
    "advantage": {"batch": 1024, "updates": 1400, "optimizer": {"learning_rate": 6e-3}},
    "strategy": {"per_seat": False, "updates": 300},
    "evaluation": {"every": 20, "opponents": []},
}

LOST_CITIES: Settings = {
    "env": "lost-cities",
    "minutes": 10,
    "cpu_devices": 4,
    "play": {"policy": "current"},
    "traversal": {
        "sampling": "outcome",
        "count": 128,
        "importance": False,
        "random_share": 0.02,
        "trace_decay": 0.65,
    },
    "regrets": {
        "rule": "hedge",
        "hedge_scale": 20,
        "discounted": True,
        "max_discount": 0.9,
        "reward_scale": 0.05,
        "value_weight": 1,
    },
    "advantage": {
        "network": {"torso": "colours", "width": 80, "layers": 3},
        "per_seat": False,
        "capacity": 2**14,
        "updates": 24,
        "restart": False,
        "anneal": False,
        "optimizer": {
            "learning_rate": 3e-3,
            "schedule": "linear",
            "final_rate": 0.05,
            "max_gradient_norm": 1,
        },
    },
    "strategy": {"updates": 0},
    "evaluation": {"every": 500, "opponents": ["discard-only", "heuristic"], "games": 200},
}

# A soft policy tries every reasonable move. At half this scale, its games stall and it is weak.
SOFT_LOST_CITIES: Settings = LOST_CITIES | {
    "play": {"policy": "current", "greedy": True},
    "traversal": LOST_CITIES["traversal"]
    | {"random_share": 0.003, "trace_decay": 0.3, "value_trace_decay": 0.7},
    "regrets": LOST_CITIES["regrets"] | {"hedge_scale": 6, "max_discount": 0.8},
    "advantage": LOST_CITIES["advantage"]
    | {
        "network": {"torso": "forecasts", "width": 80, "layers": 3},
        "optimizer": {
            "name": "muon",
            "muon_learning_rate": 0.004,
            "learning_rate": 2.5e-3,
            "schedule": "linear",
            "final_rate": 0.01,
            "max_gradient_norm": 1,
        },
    },
}

PRESETS = {
    "deep-cfr-kuhn": Preset("Deep CFR on Kuhn poker", "deep-cfr", KUHN),
    "deep-cfr-leduc": Preset("Deep CFR on Leduc poker, with discounted regrets", "deep-cfr", LEDUC),
    "deep-cfr-leduc-classic": Preset("Deep CFR on Leduc, as published", "deep-cfr", LEDUC_CLASSIC),
    "deep-cfr-lost-cities": Preset("Outcome sampling on Lost Cities", "deep-cfr", LOST_CITIES),
    "lost-cities": Preset(
        "Deep CFR on Lost Cities, with soft self-play and a greedy agent",
        "deep-cfr",
        SOFT_LOST_CITIES,
    ),
    "deep-cfr": Preset("Deep CFR on any --env, sized from the game", "deep-cfr", {}, sized=True),
}

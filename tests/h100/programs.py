"""Every algorithm at a reduced size, but with a large replay buffer, so that a copy shows."""

import functools

import jaxzero as jz
from benchmarks import h100, hlo

CAPACITY = 2**21
SIMULATIONS, UPDATES = 11, 5
"""Numbers of turns that no other loop has, so that these two loops can be found."""

SIZES = {"self_play": {"lanes": 64, "moves": 2}, "replay": {"capacity": CAPACITY}}
LEARN = {"batch": 64, "updates": UPDATES}
SEARCHING = SIZES | {"search": {"simulations": SIMULATIONS}, "learn": LEARN}
HALF = {"dtype": "bfloat16", "width": 32, "blocks": 1}
FIT = {"capacity": CAPACITY, "batch": 64, "updates": UPDATES}
FITTING = {"advantage": FIT, "strategy": FIT}

CASES = {
    "alphazero": ("connect-four", SEARCHING | {"network": HALF}),
    "alphazero-go": ("go-9x9-accelerator", SEARCHING | {"network": HALF}),
    "alphazero-pgx-go": ("pgx-go-9x9-accelerator", SEARCHING | {"network": HALF}),
    "alphazero-dice": ("pig", SEARCHING | {"gating": {"every": 2}}),
    "muzero": (
        "muzero-connect-four",
        SEARCHING | {"network": HALF, "learn": LEARN | {"reanalyse_share": 0.25}},
    ),
    "rainbow": ("rainbow", SIZES | {"learn": LEARN}),
    "recurrent-dqn": ("dqn-catch-memory", SIZES | {"learn": LEARN | {"sequence": 4}}),
    "ppo": ("ppo-kuhn-3", {"network": HALF | {"memory": 16}, "self_play": {"lanes": 64}}),
    "deep-cfr": ("deep-cfr-leduc", FITTING | {"traversal": {"count": 64, "frontier": 64}}),
    "deep-cfr-outcome": ("deep-cfr-lost-cities", FITTING | {"env": "lost-cities-small"}),
}


def algorithm_of(case):
    preset, settings = CASES[case]
    return jz.make_algorithm(preset, **settings)


def compiled(case, phase, devices=1, wrapped=lambda function: function):
    """The program of a `phase`, which is a method of the algorithm, after it is `wrapped`."""
    algorithm = algorithm_of(case)
    function = wrapped(getattr(algorithm, phase))
    return hlo.Program(h100.compile_phase(algorithm, function, devices).as_text())


program_of = functools.cache(compiled)

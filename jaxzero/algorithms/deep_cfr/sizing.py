"""Untuned settings for any game, and the rule that scales any settings to accelerators."""

from jaxzero._utils.memory import size_in_bytes
from jaxzero.algorithms.common import scaling
from jaxzero.algorithms.common.examples import position_spec
from jaxzero.algorithms.common.sizing import item_bytes, power_of_two, ring_capacity
from jaxzero.algorithms.deep_cfr.config import DeepCFRConfig
from jaxzero.envs.base import Env, state_spec
from jaxzero.games.networks import network_made_for

MOST_NODES = 512
"""The most positions in a traversal. A game that may have more gets outcome sampling."""
NODES, MOVES = 2**17, 2**14
"""The positions in an iteration, of external and of outcome sampling."""
TRAVERSALS = {"external": 2**15, "outcome": scaling.LANES}
"""The traversals in an iteration on one accelerator."""
FRONTIER = 2**14
"""The positions in one network call on one accelerator."""


def sized_for(env: Env) -> DeepCFRConfig:
    """Returns settings for five minutes on a CPU, with discounted regrets."""
    capacity = ring_capacity(position_spec(env), 2**21) // 4
    config = DeepCFRConfig().replace(
        env=env.name,
        minutes=5,
        regrets={"discounted": True, "reward_scale": 1 / env.max_return},
        advantage={"restart": False, "capacity": min(capacity, NODES)},
        strategy={"weight_power": 2, "capacity": capacity},
        evaluation={"every": 200},
    )
    if made := network_made_for(env):
        own, scale = {"network": {"torso": made.name}, "per_seat": False}, 1 / made.typical_return
        config = config.replace(regrets={"reward_scale": scale}, advantage=own, strategy=own)
    # If the players alternate, each of the traverser's moves leads to one reply.
    own_moves = range(1, min(-(-env.max_moves // 2), MOST_NODES) + 1)
    if (nodes := 1 + 2 * sum(env.num_actions**made for made in own_moves)) <= MOST_NODES:
        count = power_of_two(NODES / nodes, low=256, high=4096)
        return config.replace(traversal={"count": count, "nodes": nodes})
    return config.replace(
        traversal={
            "sampling": "outcome",
            "count": power_of_two(MOVES / env.max_moves, low=16, high=1024),
            "importance": False,
            "random_share": 0.05,
            "trace_decay": 0.8,
        },
        regrets={"max_discount": 0.9, "value_weight": 1},
        advantage={
            "updates": 16,
            "anneal": False,
            "optimizer": {"learning_rate": 2e-3, "schedule": "linear", "max_gradient_norm": 1},
        },
        strategy={"updates": 8},
    )


def for_accelerators(env: Env, config: DeepCFRConfig, devices: int) -> DeepCFRConfig:
    """Scales a CPU's `config` to fill `devices` accelerators.

    The reservoirs and the samples drawn from them grow as the number of traversals does.
    """
    traversal = config.traversal
    # An advantage sample is the larger kind: it has a float32 for each action, and a weight.
    sample_bytes = item_bytes(position_spec(env)) + 4 * env.num_actions + 4
    positions = traversal.nodes if traversal.sampling == "external" else env.max_moves
    position_bytes = size_in_bytes((state_spec(env), position_spec(env))) + 16 * env.num_actions
    fitting = scaling.WORKING_BYTES / (2 * positions * position_bytes)
    count = power_of_two(fitting, low=1, high=TRAVERSALS[traversal.sampling])
    count = max(count, traversal.count)
    growth = count / traversal.count
    # Two players each have an advantage reservoir and a strategy reservoir.
    most_samples = scaling.REPLAY_BYTES // (4 * sample_bytes)
    fits: dict[str, object] = {}
    for kind, fit in {"advantage": config.advantage, "strategy": config.strategy}.items():
        most_batch = scaling.largest_batch(env)
        batch, updates = scaling.scale_updates(fit.batch, fit.updates, growth, most_batch)
        capacity = min(int(fit.capacity * growth), most_samples)
        sizes = scaling.Sizes(count, capacity, batch, updates).times(devices)
        fits[kind] = {"capacity": sizes.capacity, "batch": sizes.batch, "updates": sizes.updates}
    return config.replace(
        shards=config.shards * devices,
        traversal={"count": count * devices, "frontier": min(count, FRONTIER) * devices},
        **fits,
    )

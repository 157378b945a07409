"""Reanalyse (Schrittwieser et al., 2021): fresh search targets for stored positions."""

from typing import Any

from jax import Array

from jaxzero._utils.trees import over_sequences, select
from jaxzero.algorithms.common.examples import Examples
from jaxzero.algorithms.muzero.config import LearnConfig
from jaxzero.search.learned import LearnedPlanner


def reanalysed_shape(config: LearnConfig, batch: int) -> tuple[int, int]:
    """How many of `batch` runs are searched again, and how many positions of each."""
    count = max(round(config.reanalyse_share * batch), 1) if config.reanalyse_share else 0
    return count, config.unroll + 1 if config.bootstrap == "network" else config.run_length


def reanalysed(
    planner: LearnedPlanner, params: Any, key: Array, runs: Examples, config: LearnConfig
) -> Examples:
    """`runs`, the first of which have the policies and values of a new search by `params`."""
    count, length = reanalysed_shape(config, len(runs["value"]))
    if not count:
        return runs

    def searched(slots: Examples) -> Examples:
        last = slots["last"]  # It has no legal move, so what the search makes of it is dropped.
        plan = planner(params, key, slots["observation"], slots["legal"] | last[:, None])
        kept = {name: slots[name] for name in ("policy", "value")}
        return select(last, kept, {"policy": plan.policy, "value": plan.value})

    fresh = over_sequences(searched, {name: x[:count, :length] for name, x in runs.items()})
    return runs | {
        name: runs[name].at[:count, :length].set(x.astype(runs[name].dtype))
        for name, x in fresh.items()
    }

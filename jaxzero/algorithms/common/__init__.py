"""The parts from which algorithms are built. `jaxzero` exports the general ones."""

from jaxzero.algorithms.collectives import device_count, require_divisible, sum_over_devices
from jaxzero.algorithms.common.examples import (
    Examples,
    example_count,
    fit_to_ring,
    flat_examples,
    item_spec,
    items_by_age,
    position_spec,
    scalar_spec,
)
from jaxzero.algorithms.common.learner import (
    Learner,
    LearnerState,
    learning_params,
    require_per_example,
)
from jaxzero.algorithms.common.networks import make_network
from jaxzero.algorithms.common.replay_algorithm import Loss, require_capacity
from jaxzero.algorithms.common.returns import discounted_sums, lambda_returns, n_step_sums
from jaxzero.algorithms.common.rollout import (
    EpisodeStats,
    Lanes,
    Transition,
    fault_metrics,
    lane_keys,
    make_transition,
    next_key,
)
from jaxzero.algorithms.common.searching import SearchAlgorithm
from jaxzero.algorithms.common.sequence_algorithm import SequenceAlgorithm
from jaxzero.algorithms.common.sequences import Slots, cut_short, make_slots, move_spec, replay_over
from jaxzero.algorithms.common.targets import Target, named_at_end, target_specs
from jaxzero.algorithms.common.whole_games import play_to_end

__all__ = [
    "EpisodeStats",
    "Examples",
    "Lanes",
    "Learner",
    "LearnerState",
    "Loss",
    "SearchAlgorithm",
    "SequenceAlgorithm",
    "Slots",
    "Target",
    "Transition",
    "cut_short",
    "device_count",
    "discounted_sums",
    "example_count",
    "fault_metrics",
    "fit_to_ring",
    "flat_examples",
    "item_spec",
    "items_by_age",
    "lambda_returns",
    "lane_keys",
    "learning_params",
    "make_network",
    "make_slots",
    "make_transition",
    "move_spec",
    "n_step_sums",
    "named_at_end",
    "next_key",
    "play_to_end",
    "position_spec",
    "replay_over",
    "require_capacity",
    "require_divisible",
    "require_per_example",
    "scalar_spec",
    "sum_over_devices",
    "target_specs",
]

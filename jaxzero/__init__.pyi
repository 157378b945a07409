# The public API. `__init__.py` reads this file, as do editors and type checkers.

from ._utils.aliases import Params
from ._utils.masks import mask_logits, random_legal
from .agents.base import Agent, Decision, memoryless_agent
from .agents.outside import EngineConfig
from .agents.trained import network_agent
from .algorithms.alphazero.build import alphazero
from .algorithms.alphazero.config import AlphaZeroConfig
from .algorithms.alphazero.examples import policy_value_loss
from .algorithms.base import Algorithm
from .algorithms.check import check_algorithm
from .algorithms.collectives import device_count, sum_over_devices
from .algorithms.common.examples import random_symmetries
from .algorithms.common.learner import Learner, LearnerState, Update
from .algorithms.common.networks import make_network, make_torso
from .algorithms.common.returns import (
    Advantages,
    gae,
    gae_by_player,
    lambda_returns,
    n_step_returns,
)
from .algorithms.common.rollout import Lanes, Transition, next_key, rollout
from .algorithms.common.targets import Target
from .algorithms.config import EvaluationConfig, LanesConfig, OptimizerConfig, RunConfig
from .algorithms.deep_cfr.build import deep_cfr
from .algorithms.deep_cfr.config import DeepCFRConfig
from .algorithms.deep_cfr.regrets import regret_loss, strategy_loss
from .algorithms.dqn.build import dqn
from .algorithms.dqn.config import DQNConfig
from .algorithms.dqn.targets import q_loss
from .algorithms.muzero.build import muzero
from .algorithms.muzero.config import MuZeroConfig
from .algorithms.muzero.loss import muzero_loss
from .algorithms.ppo.build import ppo
from .algorithms.ppo.config import PPOConfig
from .algorithms.state import Clock, TrainState, merge, split
from .config.base import Config
from .envs.base import CHANCE, Env, State, blank_observations, win_rewards
from .envs.batched import BatchedEnv, Games, TimeStep
from .envs.check import check_env
from .envs.emulator import Emulator
from .envs.symmetry import square_symmetries
from .errors import DivergedError, EngineError, UserError
from .evaluation.analysis import Answer
from .evaluation.arena import Match, play_match, play_matches
from .evaluation.puzzles import Solution
from .evaluation.reviews import Review, ReviewedMove, review_game
from .evaluation.solved import SolvedPositions
from .evaluation.trees import SearchTree
from .exact.enumeration import game_tree
from .exact.exploitability import nash_conv
from .exact.game_tree import GameTree, tabular_cfr
from .games.registry import make_env
from .networks.base import Network
from .networks.config import NetworkConfig
from .networks.convolution import convolve
from .networks.world_model import ChanceModel, WorldModel
from .playing.notebook import play
from .records.base import GameRecord
from .records.files import read_games, write_games
from .replay.priorities import Draw, PrioritisedRing
from .replay.ring import Ring, Sample
from .reporting.page import report
from .runs.agents import make_agent
from .runs.curves import Curve, Curves, curves
from .runs.player import Player
from .runs.recipes import make_algorithm
from .runs.run import Run, load
from .runs.tournaments import Rating, Tournament, tournament
from .search.config import SearchConfig
from .search.learned import make_learned_planner
from .search.planner import Plan, make_planner
from .training.api import resume, train
from .training.callbacks import Iteration
from .training.exploiting import Exploitation, exploit
from .viz.model import ModelView
from .viz.scene import Cell, Grid

__all__ = [
    "CHANCE",
    "Advantages",
    "Agent",
    "Algorithm",
    "AlphaZeroConfig",
    "Answer",
    "BatchedEnv",
    "Cell",
    "ChanceModel",
    "Clock",
    "Config",
    "Curve",
    "Curves",
    "DQNConfig",
    "Decision",
    "DeepCFRConfig",
    "DivergedError",
    "Draw",
    "Emulator",
    "EngineConfig",
    "EngineError",
    "Env",
    "EvaluationConfig",
    "Exploitation",
    "GameRecord",
    "GameTree",
    "Games",
    "Grid",
    "Iteration",
    "Lanes",
    "LanesConfig",
    "Learner",
    "LearnerState",
    "Match",
    "ModelView",
    "MuZeroConfig",
    "Network",
    "NetworkConfig",
    "OptimizerConfig",
    "PPOConfig",
    "Params",
    "Plan",
    "Player",
    "PrioritisedRing",
    "Rating",
    "Review",
    "ReviewedMove",
    "Ring",
    "Run",
    "RunConfig",
    "Sample",
    "SearchConfig",
    "SearchTree",
    "Solution",
    "SolvedPositions",
    "State",
    "Target",
    "TimeStep",
    "Tournament",
    "TrainState",
    "Transition",
    "Update",
    "UserError",
    "WorldModel",
    "alphazero",
    "blank_observations",
    "check_algorithm",
    "check_env",
    "convolve",
    "curves",
    "deep_cfr",
    "device_count",
    "dqn",
    "exploit",
    "gae",
    "gae_by_player",
    "game_tree",
    "lambda_returns",
    "load",
    "make_agent",
    "make_algorithm",
    "make_env",
    "make_learned_planner",
    "make_network",
    "make_planner",
    "make_torso",
    "mask_logits",
    "memoryless_agent",
    "merge",
    "muzero",
    "muzero_loss",
    "n_step_returns",
    "nash_conv",
    "network_agent",
    "next_key",
    "play",
    "play_match",
    "play_matches",
    "policy_value_loss",
    "ppo",
    "q_loss",
    "random_legal",
    "random_symmetries",
    "read_games",
    "regret_loss",
    "report",
    "resume",
    "review_game",
    "rollout",
    "split",
    "square_symmetries",
    "strategy_loss",
    "sum_over_devices",
    "tabular_cfr",
    "tournament",
    "train",
    "win_rewards",
    "write_games",
]

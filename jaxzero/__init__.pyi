# The public API. `__init__.py` reads this file, as do editors and type checkers.

from .agents.base import Agent, Decision
from .algorithms.alphazero.build import alphazero
from .algorithms.alphazero.config import AlphaZeroConfig
from .algorithms.alphazero.loss import policy_value_loss
from .algorithms.base import Algorithm, TrainState, merge, split
from .algorithms.common.targets import Target
from .algorithms.config import RunConfig
from .algorithms.deep_cfr.build import deep_cfr
from .algorithms.deep_cfr.config import DeepCFRConfig
from .algorithms.deep_cfr.regrets import regret_loss, strategy_loss
from .algorithms.dqn.build import dqn
from .algorithms.dqn.config import DQNConfig
from .algorithms.dqn.loss import q_loss
from .algorithms.muzero.build import muzero
from .algorithms.muzero.config import MuZeroConfig
from .algorithms.muzero.loss import muzero_loss
from .config.base import Config
from .envs.base import CHANCE, Env, State, win_rewards
from .envs.batched import BatchedEnv, TimeStep
from .envs.check import check_env
from .envs.emulator import Emulator
from .envs.symmetry import square_symmetries
from .errors import DivergedError, UserError
from .evaluation.analysis import Answer
from .evaluation.arena import Match, play_match, play_matches
from .evaluation.solved import SolvedPositions
from .evaluation.trees import SearchTree
from .exact.enumeration import game_tree
from .exact.game_tree import GameTree, tabular_cfr
from .games.registry import make_env
from .networks.base import Network
from .networks.convolution import convolve
from .networks.world_model import WorldModel
from .playing.notebook import play
from .replay.priorities import PrioritisedRing
from .replay.ring import Ring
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
from .viz.model import ModelView
from .viz.scene import Cell, Grid

__all__ = [
    "CHANCE",
    "Agent",
    "Algorithm",
    "AlphaZeroConfig",
    "Answer",
    "BatchedEnv",
    "Cell",
    "Config",
    "Curve",
    "Curves",
    "DQNConfig",
    "Decision",
    "DeepCFRConfig",
    "DivergedError",
    "Emulator",
    "Env",
    "GameTree",
    "Grid",
    "Match",
    "ModelView",
    "MuZeroConfig",
    "Network",
    "Plan",
    "Player",
    "PrioritisedRing",
    "Rating",
    "Ring",
    "Run",
    "RunConfig",
    "SearchConfig",
    "SearchTree",
    "SolvedPositions",
    "State",
    "Target",
    "TimeStep",
    "Tournament",
    "TrainState",
    "UserError",
    "WorldModel",
    "alphazero",
    "check_env",
    "convolve",
    "curves",
    "deep_cfr",
    "dqn",
    "game_tree",
    "load",
    "make_agent",
    "make_algorithm",
    "make_env",
    "make_learned_planner",
    "make_planner",
    "merge",
    "muzero",
    "muzero_loss",
    "play",
    "play_match",
    "play_matches",
    "policy_value_loss",
    "q_loss",
    "regret_loss",
    "report",
    "resume",
    "split",
    "square_symmetries",
    "strategy_loss",
    "tabular_cfr",
    "tournament",
    "train",
    "win_rewards",
]

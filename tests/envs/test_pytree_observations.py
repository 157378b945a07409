"""Games and emulators whose observations are dicts and tuples."""

import collections

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv

import jaxzero as jz
from jaxzero._utils.trees import describe_arrays, take_rows
from jaxzero.envs.base import observation_spec
from jaxzero.envs.faults import OBSERVATION, faults_in
from jaxzero.envs.symmetry import rearrange, symmetry_tables
from tests.dict_games import DictCorridor, DictTicTacToe
from tests.support import KEY, TIC_TAC_TOE, assert_same


@pytest.mark.parametrize("game", [DictTicTacToe, DictCorridor])
def test_the_checker_passes_them(game, caplog):
    jz.check_env(game(), games=8)
    assert not caplog.text


def test_symmetries_move_the_boards_and_leave_the_rest():
    batched = jz.BatchedEnv(DictTicTacToe())
    seen = jax.jit(lambda: batched.observe(batched.after_random_moves(KEY, 11, 3)).observation)()
    moved = rearrange(seen, symmetry_tables(batched.env).cells, 2)
    board = rearrange(seen["board"], symmetry_tables(TIC_TAC_TOE).cells, 2)
    assert (board != seen["board"]).any()
    assert_same(moved, {"board": board, "extras": seen["extras"] | {"free": ~board.any(axis=3)}})
    assert describe_arrays(moved) == describe_arrays(seen)


def test_square_symmetries_find_the_board_among_other_squares():
    cells = {side: np.arange(side**2).reshape(side, side) for side in (2, 3, 8)}
    turned, _ = jz.square_symmetries(cells, np.arange(10))[1]
    assert_same(turned, cells | {3: np.rot90(cells[3])})
    with pytest.raises(ValueError, match="needs a square board"):
        jz.square_symmetries(cells[8], np.arange(10))


def observing(extra):
    return {"observe": lambda self, s: DictTicTacToe.observe(self, s) | {"more": extra(s)}}


def second_symmetry(change):
    return {"symmetries": lambda self, c, a: [(c, a), change(c, jz.square_symmetries(c, a)[1])]}


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"observe": lambda self, state: {}}, "from 1 to 16,777,216 numbers"),
        (observing(lambda s: jnp.zeros(0)), r"observation\['more'\] is float32\[0\], which is emp"),
        (observing(lambda s: jax.random.key(0)), "numeric or bool dtype"),
        (observing(lambda s: "text"), "raised TypeError.*more"),
        (observing(lambda s: 1 / (1 - s.player)), "an observation is not finite"),
        (second_symmetry(lambda c, s: (s[0]["board"], s[1])), "structure of an observation"),
        (second_symmetry(lambda c, s: (c | {"board": 0 * c["board"]}, s[1])), r"cells\['board'\]"),
        (
            second_symmetry(lambda c, s: (c | {"board": s[0]["board"]}, s[1])),
            r"symmetries\[1\] changes the game's observation",
        ),
    ],
)
def test_a_mistake_in_one_leaf_is_named(members, message):
    with pytest.raises(jz.UserError, match=message):
        jz.check_env(type("Broken", (DictTicTacToe,), members)(), games=8)


@pytest.mark.parametrize("xp", [np, jnp])
def test_a_fault_is_found_in_any_leaf(xp):
    seen = {"a": xp.array([0, np.nan, 0]), "b": (xp.array([[0, 0], [0, 0], [0, np.inf]]),)}
    faults = faults_in(seen, xp.ones((3, 2), bool), xp.zeros((3, 1)))
    assert faults.tolist() == [0, OBSERVATION, OBSERVATION]
    assert isinstance(faults, np.ndarray) == (xp is np)


def test_the_default_scene_and_view_name_cover_every_leaf():
    env = DictTicTacToe()
    state = jax.device_get(env.step(env.init(KEY), 4, KEY))
    board, _, moves, seat = scene = env.scene(state, 1)
    assert [grid.title for grid in scene] == ["board", "extras.free", "extras.moves", "extras.seat"]
    assert board.rows == TIC_TAC_TOE.scene(state, 1)[0].rows
    assert [cell.text for cell in (*moves.rows[0], *seat.rows[0])] == ["1", "0", "1"]
    assert "extras.seat" in env.show(state)._repr_svg_()
    assert DictCorridor().view_name(DictCorridor().init(KEY)) == "0:4,0,1,1,0,0,0,0"


class Steps(gymnasium.Env):
    """Counts its steps in several ways, and ends after two or three. One action is legal."""

    action_space = spaces.Discrete(4)
    observation_space = spaces.Dict(
        action_mask=spaces.MultiBinary(4),
        made=spaces.Tuple([spaces.Discrete(4), spaces.Box(0, 3, (2,), np.float64)]),
    )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.made, self.length = 0, self.np_random.integers(2, 4)
        return self.seen(), {}

    def step(self, action):
        assert action == self.made
        self.made += 1
        return self.seen(), 1.0, self.made == self.length, False, {}

    def seen(self):
        made = [self.made, np.full(2, float(self.made))]
        return collections.OrderedDict(made=made, action_mask=np.eye(4, dtype=np.int8)[self.made])


class DictEmulator(jz.Emulator):
    def __init__(self, game=Steps, mode=AutoresetMode.NEXT_STEP):
        self.game, self.mode = game, mode
        super().__init__()

    def make(self, lanes):
        return SyncVectorEnv([self.game] * lanes, autoreset_mode=self.mode)


@pytest.mark.parametrize("mode", AutoresetMode)
def test_an_emulator_gives_pytrees_and_their_last_observations(mode):
    env = DictEmulator(mode=mode)
    jz.check_env(env)
    spec = "{action_mask: int8[4], made: (int32[], float32[2])}"
    assert describe_arrays(observation_spec(env)) == spec
    steps = list(env.random_timesteps(lanes=4, moves=12, seed=0))
    assert any(0 < step.finished.sum() < 4 for step in steps)
    for step in steps:
        mask, made = np.eye(4)[step.moves], (step.moves, np.stack([step.moves] * 2, axis=1))
        assert_same(step.observation, {"action_mask": mask, "made": made})
        assert describe_arrays(take_rows(step.observation, 0)) == spec
        assert (step.legal == mask).all()


def test_an_emulator_may_turn_its_dicts_into_one_array():
    class Flat(DictEmulator):
        def frames(self, observations):
            return super().frames(observations["made"][1])

    for step in Flat(mode=AutoresetMode.SAME_STEP).random_timesteps(lanes=2, moves=6, seed=0):
        assert step.observation.tolist() == [[made, made] for made in step.moves]


def test_an_observation_with_no_fixed_shape_is_refused():
    class Talks(Steps):
        observation_space = spaces.Dict(said=spaces.Text(5))

    with pytest.raises(jz.UserError, match=r"Text.*no fixed shape"):
        DictEmulator(Talks)


def test_a_gymnasium_game_by_name_is_still_flattened():
    assert describe_arrays(observation_spec(jz.make_env("gym:Blackjack-v1"))) == "float32[45]"

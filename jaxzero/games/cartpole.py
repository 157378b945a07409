"""Balancing a pole on a cart (Barto, Sutton and Anderson, 1983), as Gymnasium's CartPole-v1."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero.envs.base import Env, State

# These are in SI units.
GRAVITY, CART_MASS, POLE_MASS, HALF_POLE, PUSH, TIME_STEP = 9.8, 1.0, 0.1, 0.5, 10.0, 0.02
TRACK_END, MAX_ANGLE = 2.4, math.radians(12)


class CartPole(Env):
    """CartPole, in which every move earns 1 until the pole falls or the cart leaves the track.

    The board is float32 `[4]`: the cart's position and velocity, and the pole's angle and angular
    velocity.
    """

    name = "cartpole"
    num_players, num_actions = 1, 2
    max_moves = max_return = 500
    action_names = ("l", "r")

    def init(self, key: Array) -> State:
        board = jax.random.uniform(key, (4,), minval=-0.05, maxval=0.05)
        return State(board, jnp.int32(0), jnp.ones(2, bool), jnp.zeros(1), jnp.bool_(False))

    def step(self, state: State, action: Array, key: Array) -> State:
        _, velocity, angle, spin = state.board
        sin, cos, mass = jnp.sin(angle), jnp.cos(angle), CART_MASS + POLE_MASS
        lever = POLE_MASS * HALF_POLE / mass
        drive = (2 * action - 1) * PUSH / mass + lever * spin**2 * sin
        turning = (GRAVITY * sin - drive * cos) / (4 / 3 * HALF_POLE - lever * cos**2)
        rates = jnp.stack([velocity, drive - lever * turning * cos, spin, turning])
        board = state.board + TIME_STEP * rates
        lost = (abs(board[0]) > TRACK_END) | (abs(board[2]) > MAX_ANGLE)
        return state._replace(board=board, rewards=jnp.ones(1), terminated=lost)

    def observe(self, state: State) -> Array:
        return state.board

    def picture(self, state: State) -> np.ndarray:
        position, _, angle, _ = np.asarray(state.board)
        up, right = np.mgrid[1.3:-0.3:128j, -TRACK_END:TRACK_END:384j]
        right -= position
        along, across = (
            up * np.cos(angle) + right * np.sin(angle),
            right * np.cos(angle) - up * np.sin(angle),
        )
        picture = np.full((*up.shape, 3), 255, np.uint8)
        picture[(abs(right) < 0.25) & (abs(up) < 0.1) | (abs(up) < 0.01)] = 40
        picture[(abs(along - HALF_POLE) < HALF_POLE) & (abs(across) < 0.03)] = 220, 120, 40
        return picture

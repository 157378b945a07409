"""Gymnasium wrappers for the built-in emulators. Import this only if Gymnasium is installed."""

from typing import SupportsFloat

import gymnasium

from jaxzero._utils.aliases import Observation

Info = dict[str, object]
Transition = tuple[Observation, SupportsFloat, bool, bool, Info]


class MaskInInfo(gymnasium.Wrapper):
    """Copies the `action_mask` from a dict of observations to `info`, so it survives flattening."""

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[Observation, Info]:
        """Starts an episode, and returns its first observation and `info`."""
        observation, info = self.env.reset(seed=seed, options=options)
        return observation, info | {"action_mask": observation["action_mask"]}

    def step(self, action: int) -> Transition:
        """Takes an action, and adds the new mask to `info`."""
        observation, reward, terminated, truncated, info = self.env.step(action)
        info = info | {"action_mask": observation["action_mask"]}
        return observation, reward, terminated, truncated, info


class FrameSkip(gymnasium.Wrapper):
    """Repeats each action for several frames, and adds up their rewards."""

    def __init__(self, env: gymnasium.Env, frames: int) -> None:
        super().__init__(env)
        self._frames = frames

    def step(self, action: int) -> Transition:
        """Repeats an action, and returns the last screen. It drops `info`, as stacking is slow."""
        total = 0.0
        for _ in range(self._frames):
            screen, reward, terminated, truncated, _ = self.env.step(action)
            total += float(reward)
            if terminated or truncated:
                break
        return screen, total, terminated, truncated, {}

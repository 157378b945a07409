"""What the `[run]` table of a stored run says about the code that made it."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from jaxzero.algorithms.registry import ALGORITHMS
from jaxzero.config.base import checked
from jaxzero.runs.errors import UnnamedAlgorithmError


@dataclasses.dataclass(frozen=True)
class Origin:
    """The algorithm and game of a stored run. Its sources are hints, and are never imported.

    Attributes:
        algorithm: The algorithm's name.
        own_parts: The parts that were the user's own code, such as "env", "network" or "algorithm".
        algorithm_source: `FILE.py:NAME` for the user's code that built the algorithm.
        config_source: `FILE.py:NAME` for the config class of the user's own algorithm.
        env_source: `FILE.py:CLASS` for the user's own game.
        env_arguments: The arguments of the user's own game, as text. Format 1 has none.
    """

    algorithm: str
    own_parts: tuple[str, ...]
    algorithm_source: str
    config_source: str
    env_source: str
    env_arguments: Mapping[str, str]

    @classmethod
    def of(cls, table: Mapping[str, object]) -> Self:
        """Reads the `[run]` table in a parsed `config.toml`."""
        about = checked("run", table["run"], dict)
        return cls(
            algorithm=str(about.get("algorithm")),
            own_parts=checked("run.own_parts", about.get("own_parts", ()), tuple[str, ...]),
            algorithm_source=str(about.get("algorithm_source", "FILE.py:NAME")),
            config_source=str(about.get("config_source", "")),
            env_source=str(about.get("env_source", "FILE.py:CLASS")),
            env_arguments=checked("run.env_arguments", about.get("env_arguments", {}), dict),
        )

    @property
    def is_built_in(self) -> bool:
        """Whether the algorithm is a built-in one, although its parts may be the user's."""
        return self.algorithm in ALGORITHMS and "algorithm" not in self.own_parts

    @property
    def needs_code(self) -> bool:
        """Whether only the user's code can build the algorithm again, even given its game."""
        return not self.is_built_in or not set(self.own_parts) <= {"env"}

    @property
    def has_source(self) -> bool:
        """Whether the run says in which file its algorithm was defined."""
        return not self.algorithm_source.startswith("FILE.py:")

    @property
    def parts_in_words(self) -> str:
        """The user's own parts other than the game, such as "network and loss"."""
        if not self.is_built_in:
            return f"algorithm {self.algorithm}"
        return " and ".join(part for part in self.own_parts if part != "env")

    def missing_code(self, path: Path, *, env_is_named: bool) -> UnnamedAlgorithmError:
        """Returns the error that asks the user to name the code of the run at `path`."""
        sources, parts = {"algorithm": self.algorithm_source}, self.parts_in_words
        if "env" in self.own_parts and not env_is_named:
            sources["env"] = self.env_source
            parts += " and your own game"
        cause = f"{path} was made with your own {parts}, whose code runs only if you name it"
        return UnnamedAlgorithmError(cause, sources)

"""Makes a user's own game from a name such as `my_game.py:Hex` or `my.module:Hex(size=7)`."""

import contextlib
import sys
from typing import TypeGuard

from jaxzero._utils.user_code import (
    NoSuchModuleError,
    find_in,
    import_place,
    source_name,
    split_source,
)
from jaxzero.envs.arguments import as_call, parse_call, written_arguments
from jaxzero.envs.base import Env
from jaxzero.envs.check import check_env
from jaxzero.errors import UserError, describe_error

PREFIXES = "the libraries' games begin with pgx:, gymnax:, jumanji:, gym:, atari: or mario:"


def import_env(source: str) -> Env:
    """Runs the file or module that `source` names, and returns an instance of its game.

    Whatever the user's code prints meanwhile goes to standard error.
    """
    place, call = split_source(source)
    name, keywords = parse_call(call)
    game_class = _find_game_class(place, name)
    with contextlib.redirect_stdout(sys.stderr):
        try:
            env = game_class(**keywords)
        except UserError:
            raise
        except (Exception, SystemExit) as error:
            methods = "make" if game_class.emulated else "init, step and observe"
            raise UserError(
                f"{name}() raised {describe_error(error)}; define {methods}, and give every "
                f"argument a default or a value, as in '{place}:{name}(size=7)'"
            ) from error
        # A broken game gets a clear error here, before other code fails on it.
        check_env(env, games=0)
    return env


def source_of(env: Env) -> str:
    """Returns the name from which `import_env` would make `env` again, as a hint for its user."""
    return as_call(source_name(type(env)), written_arguments(env, defaults=False))


def _find_game_class(place: str, name: str) -> type[Env]:
    try:
        module = import_place(place)
    except NoSuchModuleError as error:
        reason = f" ({error.__cause__})" if error.__cause__ else ""
        raise UserError(
            f"{place}: is neither a prefix nor a module{reason}; {PREFIXES}, "
            "and your own is named as my_game.py:Hex"
        ) from None
    if not any(map(_is_game_class, vars(module).values())):
        raise UserError(f"{place} has no subclass of jaxzero.Env; make your game one ({PREFIXES})")
    game_class = find_in(module, place, name, "game", _is_game_class)
    assert _is_game_class(game_class)
    return game_class


def _is_game_class(value: object) -> TypeGuard[type[Env]]:
    return isinstance(value, type) and issubclass(value, Env) and value is not Env

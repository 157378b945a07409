"""A user's own game, named as `my_game.py:Hex`, `my_package.games:Hex` or `game.py:Hex(size=7)`."""

import contextlib
import importlib
import importlib.util
import os
import re
import sys
from pathlib import Path
from types import ModuleType

from jaxzero.envs.arguments import as_call, parse_call, written_arguments
from jaxzero.envs.base import Env
from jaxzero.envs.check import check_env
from jaxzero.errors import UserError, described, unknown

PREFIXES = "the libraries' games begin with pgx:, gym:, atari: or mario:"


def import_env(source: str) -> Env:
    """Runs the file or module that `source` names, and makes its game.

    Whatever that code prints meanwhile goes to standard error.
    """
    parts = re.fullmatch(r"(.*?):(\w+\(.*|[^:]*)", source, re.DOTALL)
    assert parts is not None
    place, (name, keywords) = parts[1], parse_call(parts[2])
    with contextlib.redirect_stdout(sys.stderr):
        game = _class_in(_imported(place), place, name)
        try:
            env = game(**keywords)
        except UserError:
            raise
        except (Exception, SystemExit) as error:
            methods = "make" if game.emulated else "init, step and observe"
            raise UserError(
                f"{name}() raised {described(error)}; define {methods}, and give every argument "
                f"a default or a value, as in '{place}:{name}(size=7)'"
            ) from error
        check_env(env, games=0)  # Before anything else can trip over it.
    return env


def _imported(place: str) -> ModuleType:
    is_file = place.endswith(".py")
    if is_file and not Path(place).is_file():
        raise UserError(f"there is no file {place}; check the path")
    try:
        return _run_file(Path(place).resolve()) if is_file else _import_module(place)
    except SystemExit as error:
        raise UserError(
            f"{place} exits when it is imported; put that code under `if __name__ == '__main__':`"
        ) from error
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and f"{place}.".startswith(f"{error.name}."):
            raise UserError(
                f"{place}: is neither a prefix nor a module ({error}); {PREFIXES}, "
                "and your own is named as my_game.py:Hex"
            ) from None
        raise UserError(f"importing {place} raised {described(error)}; mend it") from error


def _class_in(module: ModuleType, place: str, name: str) -> type[Env]:
    games = {
        name: value
        for name, value in vars(module).items()
        if isinstance(value, type) and issubclass(value, Env) and value is not Env
    }
    if not games:
        raise UserError(f"{place} has no subclass of jaxzero.Env; make your game one ({PREFIXES})")
    if name not in games:
        raise unknown(f"game in {place}", name, games)
    return games[name]


def source_of(env: Env) -> str:
    """The name by which `import_env` would make `env` again, as a hint for its user."""
    module = sys.modules.get(type(env).__module__)
    if module is not None and module.__package__:
        place = module.__name__
    else:
        place = os.path.relpath(getattr(module, "__file__", "FILE.py"))
    return f"{place}:{as_call(type(env).__name__, written_arguments(env, defaults=False))}"


def _run_file(path: Path) -> ModuleType:
    # Under a name of its own, so that a file called `chess.py` does not displace a library.
    spec = importlib.util.spec_from_file_location(f"jaxzero_game_{len(sys.modules)}", path)
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    _look_in(path.parent)  # For the files beside it.
    spec.loader.exec_module(module)
    return module


def _import_module(name: str) -> ModuleType:
    _look_in(Path.cwd())  # `python -m jaxzero` looks here, so `jaxzero` should too.
    return importlib.import_module(name)


def _look_in(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))

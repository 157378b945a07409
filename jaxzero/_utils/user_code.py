"""Finds a user's own class or function from a name such as `my_file.py:Hex` or `my.module:make`.

Importing runs the user's code, so call `import_place` only with a name that the user gave
directly, and never with one that was read from a stored run.
"""

import contextlib
import importlib
import importlib.util
import itertools
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

from jaxzero.errors import UserError, describe_error, unknown

_loaded_files: dict[Path, tuple[bytes, ModuleType]] = {}
"""For each file that has been run, its contents at that time and the resulting module."""

_module_numbers = itertools.count()


class NoSuchModuleError(UserError):
    """The text before the colon is neither a file nor a module that can be imported."""


def split_source(source: str) -> tuple[str, str]:
    """Splits `PLACE:NAME` into the file or module, and the text after the colon.

    The place may contain colons, as `C:/games/hex.py` does, and so may the arguments in
    `hex.py:Hex(title='a:b')`.

    Raises:
        UserError: If `source` has no colon.
    """
    parts = re.fullmatch(r"(.*?):(\w+\(.*|[^:]*)", source, re.DOTALL)
    if parts is None:
        raise UserError(f"{source} does not say what to use from it; write {source}:NAME")
    return parts[1], parts[2]


def import_place(place: str) -> ModuleType:
    """Runs the file `FILE.py` or imports the module `my.module`, and returns the module.

    A file is run again only if its contents have changed, so two names from the same file share
    their classes. Whatever the code prints goes to standard error, which keeps `--json` output
    clean.

    Raises:
        UserError: If there is no such file or module, or if its code raises an error or exits.
    """
    is_file = place.endswith(".py")
    if is_file and not Path(place).is_file():
        raise UserError(f"there is no file {place}; check the path")
    if not is_file and (not place or place.startswith(".")):
        raise NoSuchModuleError(f"{place!r} is not a module; write FILE.py:NAME or my.module:NAME")
    try:
        with contextlib.redirect_stdout(sys.stderr):
            return _run_file(Path(place).resolve()) if is_file else _import_module(place)
    except SystemExit as error:
        raise UserError(
            f"{place} exits when it is imported; put that code under `if __name__ == '__main__':`"
        ) from error
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and f"{place}.".startswith(f"{error.name}."):
            raise NoSuchModuleError(
                f"cannot import {place} ({error}); write FILE.py:NAME for a file, or "
                "my.module:NAME for a module that is installed or in this folder"
            ) from error
        raise UserError(f"importing {place} raised {describe_error(error)}") from error


def find_in(
    module: ModuleType, place: str, name: str, kind: str, accepts: Callable[[object], bool]
) -> object:
    """Returns the object called `name` in `module`, provided that `accepts` is true for it.

    Args:
        module: The module that `import_place` returned.
        place: The file or module as the user wrote it, for error messages.
        name: The name of the object.
        kind: What the object should be, such as "game", for error messages.
        accepts: Tells whether an object of the module is of that kind.

    Raises:
        UserError: If there is no such object. The message suggests a similar name.
    """
    members = vars(module)
    if name in members and accepts(members[name]):
        return members[name]
    candidates = [key for key, value in members.items() if key[0] != "_" and accepts(value)]
    if name in members:
        others = f"; choose from {', '.join(candidates)}" if candidates else ""
        raise UserError(f"{name} in {place} is not a valid {kind}{others}")
    if not candidates:
        raise UserError(f"{place} has no {kind}; define one called {name} there")
    raise unknown(f"{kind} in {place}", name, candidates)


def source_name(thing: type | Callable[..., object]) -> str:
    """Returns `FILE.py:NAME` or `module:NAME` for a class or function, as a hint for its user.

    For something that was defined in a notebook, the hint has the placeholder `FILE.py`.
    """
    module = sys.modules.get(getattr(thing, "__module__", ""))
    if module is not None and module.__package__ and module.__name__ != "__main__":
        place = module.__name__
    else:
        place = os.path.relpath(getattr(module, "__file__", None) or "FILE.py")
    return f"{place}:{getattr(thing, '__name__', 'NAME')}"


def _run_file(path: Path) -> ModuleType:
    contents = path.read_bytes()
    if path in _loaded_files:
        loaded_contents, module = _loaded_files[path]
        if loaded_contents == contents and module.__name__ in sys.modules:
            _add_to_path(path.parent)
            return module
    # The module gets a unique name, so that a file called `chess.py` does not replace a library.
    name = f"jaxzero_user_code_{next(_module_numbers)}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    # Dataclasses look their module up in `sys.modules` while they are being defined.
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    _add_to_path(path.parent)  # The file may import the files beside it.
    # Python's cached bytecode would miss an edit that keeps the file's size, within one second.
    exec(compile(contents, path, "exec", dont_inherit=True), vars(module))
    _loaded_files[path] = contents, module
    return module


def _import_module(name: str) -> ModuleType:
    _add_to_path(Path.cwd())  # `python -m jaxzero` looks here, so `jaxzero` should too.
    return importlib.import_module(name)


def _add_to_path(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))

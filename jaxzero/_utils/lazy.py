"""A sequence whose items are costly, and so are made only when they are asked for."""

import functools
from collections.abc import Callable, Sequence
from typing import TypeVar, overload

T = TypeVar("T")


class LazySequence(Sequence[T]):
    """The sequence of `make(0)` to `make(length - 1)`, each of which is computed at most once."""

    def __init__(self, length: int, make: Callable[[int], T]) -> None:
        self._indices, self._make = range(length), functools.cache(make)

    def __len__(self) -> int:
        return len(self._indices)

    @overload
    def __getitem__(self, index: int) -> T: ...

    @overload
    def __getitem__(self, index: slice) -> list[T]: ...

    def __getitem__(self, index: int | slice) -> T | list[T]:
        if isinstance(index, slice):
            return list(map(self._make, self._indices[index]))
        return self._make(self._indices[index])

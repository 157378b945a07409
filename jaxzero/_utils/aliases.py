"""Names for the kinds of pytree that the framework passes around.

Python's type system cannot describe an arbitrary nest of arrays, so each of these is `Any`. Use one
only for a true pytree. Anything with a known structure gets a class, a protocol or a type variable.
"""

from typing import Any, TypeAlias, TypeVar

PyTree: TypeAlias = Any
"""Arrays, or their shapes, in any nest of tuples, lists, dicts and named tuples."""

Params: TypeAlias = Any
"""The pytree of a network's weights."""

Observation: TypeAlias = Any
"""What a player sees: one array, or a pytree of arrays such as a dict."""

TreeT = TypeVar("TreeT")
"""A pytree whose structure a function keeps, from its argument to its result."""

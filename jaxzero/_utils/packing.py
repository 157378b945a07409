"""Packs a pytree into one row of 32-bit words, so that storing or fetching it is a single copy."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.tree_util import KeyPath, PyTreeDef, keystr

from jaxzero._utils.aliases import PyTree
from jaxzero.errors import UserError

DTYPE_KINDS = (jnp.bool_, jnp.integer, jnp.floating, jnp.complexfloating)
"""A field of one kind accepts values of that kind and of the kinds before it."""

BatchAxes = Mapping[str, int | None]
"""The name and length of each leading axis that a batch must have. `None` allows any length."""


@dataclasses.dataclass(frozen=True)
class Field:
    """One leaf of an item, and the word of the row at which it starts. A bool takes one bit."""

    path: KeyPath
    shape: tuple[int, ...]
    dtype: np.dtype
    start: int

    @property
    def name(self) -> str:
        """The field's name in messages, such as `items['observation']['hand']`."""
        return _name_of(self.path)

    @property
    def bits(self) -> int:
        """The number of bits that each element takes."""
        return 1 if self.dtype == bool else 8 * self.dtype.itemsize

    @property
    def words(self) -> int:
        """The number of words that the whole field takes."""
        return math.ceil(math.prod(self.shape) * self.bits / 32)

    @property
    def columns(self) -> slice:
        """The field's words within a row."""
        return slice(self.start, self.start + self.words)

    def pack(self, values: Array, axes: BatchAxes | None = None) -> Array:
        """Packs `values` `[..., *shape]` into uint32 `[..., words]`.

        Args:
            values: The field's values for a batch of items.
            axes: The leading axes that `values` must have. By default, it may have any.

        Raises:
            UserError: If `values` has the wrong shape, or a dtype that a cast would truncate.
        """
        batch = self._check_shape(np.shape(values), axes)
        self._check_dtype(values.dtype)
        flat = values.astype(self.dtype).reshape(*batch, math.prod(self.shape))
        if self.dtype != bool:
            flat = flat.view(f"uint{self.bits}")
        if self.bits >= 32:
            return flat.view(jnp.uint32)
        padding = self.words * len(self._shifts) - flat.shape[-1]
        flat = jnp.pad(flat, [(0, 0)] * len(batch) + [(0, padding)]).astype(jnp.uint32)
        pieces = flat.reshape(*batch, self.words, len(self._shifts))
        return jnp.sum(pieces << self._shifts, axis=-1, dtype=jnp.uint32)

    def unpack(self, words: Array) -> Array:
        """Unpacks uint32 `[..., words]` into the field's values, `[..., *shape]`."""
        batch = words.shape[:-1]
        if self.bits < 32:
            pieces = words[..., None] >> self._shifts & np.uint32(2**self.bits - 1)
            flat = pieces.reshape(*batch, -1)[..., : math.prod(self.shape)]
            words = flat.astype(bool if self.dtype == bool else f"uint{self.bits}")
        return words.view(self.dtype).reshape(*batch, *self.shape)

    @property
    def _shifts(self) -> np.ndarray:
        return np.arange(0, 32, self.bits, dtype=np.uint32)

    def _check_shape(self, shape: tuple[int, ...], axes: BatchAxes | None) -> tuple[int, ...]:
        """Returns the leading part of `shape`, after checking both it and the rest."""
        batch = shape[: max(len(shape) - len(self.shape), 0)]
        fits, leading = shape == (*batch, *self.shape), ["..."]
        if axes is not None:
            fits &= len(batch) == len(axes)
            fits &= all(want in (None, n) for want, n in zip(axes.values(), batch, strict=False))
            leading = [name if n is None else f"{name}={n}" for name, n in axes.items()]
        if not fits:
            expected = ", ".join([*leading, *map(str, self.shape)])
            raise UserError(
                f"{self.name} has shape {list(shape)}, but [{expected}] was expected; "
                "give it those leading axes, followed by the shape that it has in the example item"
            )
        return batch

    def _check_dtype(self, dtype: np.dtype) -> None:
        if _kind_of(dtype) > _kind_of(self.dtype):
            raise UserError(
                f"{self.name} has dtype {dtype}, but it is stored as {self.dtype}, which cannot "
                f"hold it; cast it to {self.dtype}, or make it {dtype} in the example item"
            )


@dataclasses.dataclass(frozen=True)
class Layout:
    """The place of each leaf of an item within its row, in the order that JAX flattens them."""

    structure: PyTreeDef
    fields: tuple[Field, ...]

    @classmethod
    def of(cls, example: PyTree) -> Self:
        """Returns the layout of items like `example`, whose leaves are arrays or their shapes."""
        leaves, structure = jax.tree.flatten_with_path(jax.eval_shape(lambda x: x, example))
        fields: list[Field] = []
        for path, leaf in leaves:
            start = fields[-1].columns.stop if fields else 0
            fields.append(Field(path, leaf.shape, leaf.dtype, start))
        return cls(structure, tuple(fields))

    @property
    def words(self) -> int:
        """The length of a row."""
        return self.fields[-1].columns.stop

    def field_at(self, path: KeyPath) -> Field:
        """Returns the field at `path`, or raises `UserError` if items have no such leaf."""
        for field in self.fields:
            if field.path == path:
                return field
        raise UserError(
            f"{_name_of(path)} was given, but the example item has no such array; "
            f"use its fields, which are {', '.join(field.name for field in self.fields)}"
        )

    def pack(self, items: PyTree, axes: BatchAxes | None = None) -> Array:
        """Packs `items`, whose leaves are `[..., *shape]`, into uint32 `[..., words]`.

        Args:
            items: A batch of items.
            axes: The leading axes that every leaf must have. By default, they may have any.

        Raises:
            UserError: If `items` differs from the example in structure, shape or kind of dtype.
        """
        parts = []
        for field, leaf in zip(self.fields, self._leaves_of(items), strict=True):
            parts.append(field.pack(leaf, axes))
            if axes is not None:  # The first leaf fixes the lengths that were left open.
                axes = dict(zip(axes, leaf.shape, strict=False))
        return jnp.concatenate(parts, axis=-1)

    def unpack(self, rows: Array) -> PyTree:
        """Unpacks uint32 `[..., words]` into items, whose leaves are `[..., *shape]`."""
        leaves = [field.unpack(rows[..., field.columns]) for field in self.fields]
        return jax.tree.unflatten(self.structure, leaves)

    def _leaves_of(self, items: PyTree) -> list[Array]:
        leaves, structure = jax.tree.flatten_with_path(items)
        if structure == self.structure:
            return [leaf for _, leaf in leaves]
        given = {self.field_at(path) for path, _ in leaves}
        if missing := [field.name for field in self.fields if field not in given]:
            raise UserError(
                f"the items lack {', '.join(missing)}; give every field of the example item"
            )
        raise UserError(
            f"the items have the structure {structure}, but {self.structure} was expected; "
            "use the same containers as in the example item"
        )


def _name_of(path: KeyPath) -> str:
    return f"items{keystr(path)}"


def _kind_of(dtype: np.dtype) -> int:
    return next(rank for rank, kind in enumerate(DTYPE_KINDS) if jnp.issubdtype(dtype, kind))

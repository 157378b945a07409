"""A pytree as one row of 32-bit words, so that storing or fetching it is a single copy."""

import dataclasses
import math
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxzero.errors import UserError

KINDS = (jnp.bool_, jnp.integer, jnp.floating, jnp.complexfloating)
"""Each can stand for those before it."""


def _kind(dtype: np.dtype) -> int:
    return next(rank for rank, kind in enumerate(KINDS) if jnp.issubdtype(dtype, kind))


@dataclasses.dataclass(frozen=True)
class Field:
    """One leaf of an item, and where its words start in the row. A bool takes one bit."""

    path: tuple[Any, ...]
    shape: tuple[int, ...]
    dtype: np.dtype
    start: int

    @property
    def bits(self) -> int:
        return 1 if self.dtype == bool else 8 * self.dtype.itemsize

    @property
    def words(self) -> int:
        return math.ceil(math.prod(self.shape) * self.bits / 32)

    @property
    def columns(self) -> slice:
        return slice(self.start, self.start + self.words)

    def pack(self, values: Array) -> Array:
        """`[..., *shape]` to uint32 `[..., words]`."""
        batch = values.shape[: max(values.ndim - len(self.shape), 0)]
        if values.shape != (*batch, *self.shape) or _kind(values.dtype) > _kind(self.dtype):
            name = jax.tree_util.keystr(self.path)
            raise UserError(
                f"item{name} is stored as {self.dtype}{list(self.shape)}, "
                f"which cannot hold {values.dtype}{list(values.shape)}; "
                "make the example's shape and dtype those of the items"
            )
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
        """uint32 `[..., words]` to `[..., *shape]`."""
        batch = words.shape[:-1]
        if self.bits < 32:
            pieces = words[..., None] >> self._shifts & np.uint32(2**self.bits - 1)
            flat = pieces.reshape(*batch, -1)[..., : math.prod(self.shape)]
            words = flat.astype(bool if self.dtype == bool else f"uint{self.bits}")
        return words.view(self.dtype).reshape(*batch, *self.shape)

    @property
    def _shifts(self) -> np.ndarray:
        return np.arange(0, 32, self.bits, dtype=np.uint32)


@dataclasses.dataclass(frozen=True)
class Layout:
    """Where each leaf of an item lies in its row."""

    structure: Any
    fields: tuple[Field, ...]

    @classmethod
    def of(cls, example: Any) -> Self:
        """The layout of items like `example`, whose leaves are arrays or `ShapeDtypeStruct`s."""
        leaves, structure = jax.tree.flatten_with_path(jax.eval_shape(lambda x: x, example))
        fields: list[Field] = []
        for path, leaf in leaves:
            start = fields[-1].columns.stop if fields else 0
            fields.append(Field(path, leaf.shape, leaf.dtype, start))
        return cls(structure, tuple(fields))

    @property
    def words(self) -> int:
        return self.fields[-1].columns.stop

    def pack(self, items: Any) -> Array:
        """Items with leaves `[..., *shape]` to uint32 `[..., words]`."""
        leaves = self.structure.flatten_up_to(items)
        parts = [field.pack(leaf) for field, leaf in zip(self.fields, leaves, strict=True)]
        return jnp.concatenate(parts, axis=-1)

    def unpack(self, rows: Array) -> Any:
        return self.structure.unflatten([f.unpack(rows[..., f.columns]) for f in self.fields])

"""A tiled matrix product, as a Pallas kernel."""

import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl

TILE = 128


def _add_tile_product(left, right, total):
    @pl.when(pl.program_id(2) == 0)
    def _clear():
        total[...] = jnp.zeros_like(total)

    total[...] += jnp.dot(left[...], right[...], precision=jax.lax.Precision.HIGHEST)


def matmul(left: jax.Array, right: jax.Array, *, interpret: bool = False) -> jax.Array:
    (rows, inner), (right_rows, columns) = left.shape, right.shape
    if inner != right_rows or any(size % TILE for size in (rows, inner, columns)):
        raise ValueError(f"Shapes must match, and be multiples of {TILE}.")
    return pl.pallas_call(
        _add_tile_product,
        out_shape=jax.ShapeDtypeStruct((rows, columns), left.dtype),
        # A TPU walks the last axis in order, so an output tile stays in place while it is summed.
        grid=(rows // TILE, columns // TILE, inner // TILE),
        in_specs=[
            pl.BlockSpec((TILE, TILE), lambda row, column, step: (row, step)),
            pl.BlockSpec((TILE, TILE), lambda row, column, step: (step, column)),
        ],
        out_specs=pl.BlockSpec((TILE, TILE), lambda row, column, step: (row, column)),
        interpret=interpret,
    )(left, right)

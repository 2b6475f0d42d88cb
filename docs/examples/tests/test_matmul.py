import jax
import jax.numpy as jnp
import numpy as np
import pytest
from kernels.matmul import matmul


@pytest.mark.parametrize(
    ("rows", "inner", "columns"),
    [(128, 128, 128), (256, 128, 384), (128, 384, 128)],
    ids=["one-tile", "wide", "deep"],
)
def test_matches_numpy(rows, inner, columns):
    random = np.random.default_rng(0)
    left = random.standard_normal((rows, inner), dtype=np.float32)
    right = random.standard_normal((inner, columns), dtype=np.float32)
    product = matmul(
        jnp.asarray(left), jnp.asarray(right), interpret=jax.default_backend() == "cpu"
    )
    np.testing.assert_allclose(product, left.astype(np.float64) @ right, atol=1e-3)

import os

import pytest
import torch
from kernels.softmax import softmax

DEVICE = "cpu" if os.environ.get("TRITON_INTERPRET") == "1" else "cuda"


def random_rows(columns):
    return torch.randn(5, columns, generator=torch.Generator().manual_seed(0)).to(DEVICE)


@pytest.mark.parametrize("columns", [1, 64, 100])
def test_matches_torch(columns):
    matrix = random_rows(columns)
    torch.testing.assert_close(softmax(matrix), torch.softmax(matrix, dim=1))


def test_large_values_do_not_overflow():
    matrix = random_rows(64) + 1000
    torch.testing.assert_close(softmax(matrix), torch.softmax(matrix, dim=1))

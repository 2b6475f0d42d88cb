"""Softmax over the rows of a matrix, as a Triton kernel."""

import torch
import triton
import triton.language as tl


@triton.jit
def _softmax_row(source, target, columns, BLOCK: tl.constexpr):
    offsets = tl.arange(0, BLOCK)
    inside = offsets < columns
    places = tl.program_id(0) * columns + offsets
    # The padding up to a power of two must add nothing to the sum.
    values = tl.load(source + places, mask=inside, other=-float("inf"))
    weights = tl.exp(values - tl.max(values, axis=0))
    tl.store(target + places, weights / tl.sum(weights, axis=0), mask=inside)


def softmax(matrix: torch.Tensor) -> torch.Tensor:
    matrix = matrix.contiguous()
    rows, columns = matrix.shape
    result = torch.empty_like(matrix)
    _softmax_row[(rows,)](matrix, result, columns, BLOCK=triton.next_power_of_2(columns))
    return result

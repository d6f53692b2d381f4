"""The maximum over each variant set, to which column 0, the all-zero annotation row, belongs."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from rvflow.runtime.compiled import compiled


def pool(hidden: Tensor, members: Tensor, sizes: Tensor) -> Tensor:
    """Return the maximum of each column of `hidden` with column 0, and then that of each set.

    `hidden` is models x features x columns, and the sets extend its last axis. `members` lists
    their columns, set after set, and `sizes` says how many each has.
    """
    # On a CPU, PyTorch's scattered maximum costs as much as all the layers together.
    return (_CompiledMaximum.apply if hidden.is_cpu else scattered_maximum)(hidden, members, sizes)


def scattered_maximum(hidden: Tensor, members: Tensor, sizes: Tensor) -> Tensor:
    """Compute `pool` with PyTorch's operations alone, which suits a GPU."""
    owners = torch.repeat_interleave(sizes, output_size=len(members))
    floor, shape = hidden[:, :, :1], (*hidden.shape[:2], -1)
    pooled = floor.expand(-1, -1, len(sizes)).scatter_reduce(
        2, owners.expand(shape), hidden.gather(2, members.expand(shape)), "amax"
    )
    return torch.cat([hidden.maximum(floor), pooled], dim=2)


def _rows(values: Tensor) -> np.ndarray:
    return values.detach().numpy().reshape(-1, values.shape[2])


class _CompiledMaximum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, hidden: Tensor, members: Tensor, sizes: Tensor) -> Tensor:
        ctx.rows, ctx.shape = _rows(hidden), hidden.shape
        ctx.winners = np.empty((len(ctx.rows), len(sizes)), np.uint32)
        maxima = hidden.new_empty(*ctx.shape[:2], ctx.shape[2] + len(sizes))
        places = members.numpy().astype(np.uint32), sizes.numpy().cumsum(dtype=np.uint32)
        _find_maxima(ctx.rows, *places, _rows(maxima), ctx.winners)
        return maxima

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        of_hidden = gradients[0].new_empty(ctx.shape)
        _pass_to_winners(ctx.rows, ctx.winners, _rows(gradients[0]), _rows(of_hidden))
        return of_hidden, None, None


@compiled()
def _find_maxima(
    rows: np.ndarray,
    members: np.ndarray,
    ends: np.ndarray,
    maxima: np.ndarray,
    winners: np.ndarray,
) -> None:
    for number in range(len(rows)):
        row, alone, winner = rows[number], maxima[number], winners[number]
        floor, pooled = row[0], alone[len(row) :]
        for column in range(len(row)):
            alone[column] = max(row[column], floor)
        start = np.uint32(0)
        for variant_set in range(len(ends)):
            best, holder = floor, np.uint32(0)
            for place in range(start, ends[variant_set]):
                member = members[place]
                holder = member if row[member] > best else holder
                best = max(best, row[member])
            pooled[variant_set], winner[variant_set], start = best, holder, ends[variant_set]


@compiled(fastmath={"reassoc", "nsz"})
def _pass_to_winners(
    rows: np.ndarray, winners: np.ndarray, of_maxima: np.ndarray, of_rows: np.ndarray
) -> None:
    for number in range(len(rows)):
        row, alone, passed = rows[number], of_maxima[number], of_rows[number]
        floor, to_floor = row[0], np.float32(0)
        for column in range(len(row)):
            gradient = alone[column] * np.float32(row[column] > floor)
            passed[column] = gradient
            to_floor += alone[column] - gradient
        passed[0] = to_floor
        pooled, winner = alone[len(row) :], winners[number]
        for place in range(len(winner)):
            passed[winner[place]] += pooled[place]

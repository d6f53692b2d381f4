"""Sliding layers that compute each distinct patch once.

The windows of REF, of ALT and of neighbouring variants are mostly the same bases, and so are most of
their activations. Sequences are therefore kept as numbers that point into a table of activations.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import torch
from torch.nn import functional

from rvflow.annotate.networks.common import BASES, as_image, as_rows, one_hot

# A CPU's convolutions are compiled for each shape, so batches have only a few.
PATCHES_PER_BATCH = {"cpu": 512, "cuda": 8192}
BATCH_STEP = 32


class Activations(NamedTuple):
    """A layer's values along some sequences, as numbers that point into a table of them."""

    ids: torch.Tensor  # sequences x positions, each a row of `values`
    values: torch.Tensor  # rows x channels

    @classmethod
    def of_bases(cls, sequences: Sequence[str], device: torch.device, unknown: float = 0.0) -> Self:
        """Encode sequences of one length as `one_hot` does."""
        rows = np.full(256, len(BASES))
        rows[[ord(base) for base in BASES]] = range(len(BASES))
        codes = np.frombuffer("".join(sequences).encode("ascii"), np.uint8)
        ids = torch.from_numpy(rows[codes].reshape(len(sequences), -1))
        return cls(ids.to(device), one_hot([BASES + "N"], device, unknown)[0])

    def map(self, function: Callable[[torch.Tensor], torch.Tensor]) -> Self:
        """Apply a function that treats each position's channels alone, such as a dense layer."""
        return self._replace(values=function(self.values))

    def flatten(self) -> Self:
        """Lay each sequence's positions end to end, as the channels of a single position."""
        ids = torch.arange(len(self.ids), device=self.ids.device)[:, None]
        return self._replace(ids=ids, values=functional.embedding(self.ids, self.values).flatten(1))

    def convolve(
        self, kernel: torch.Tensor, bias: torch.Tensor, stride: int = 1, dilation: int = 1
    ) -> Self:
        """Convolve along the positions, without padding. `kernel` is out x in x 1 x width."""
        layer = partial(functional.conv2d, weight=kernel, bias=bias)
        return self._slide(layer, kernel.shape[-1], stride, dilation)

    def pool(self, width: int, stride: int) -> Self:
        """Take each channel's maximum over `width` positions, at every `stride` positions."""
        return self._slide(partial(functional.max_pool2d, kernel_size=(1, width)), width, stride)

    def _slide(
        self, layer: Callable[..., torch.Tensor], width: int, stride: int, dilation: int = 1
    ) -> Self:
        patches = self.ids.unfold(1, (width - 1) * dilation + 1, stride)[..., ::dilation]
        distinct, ids = _distinct(patches, len(self.values))
        padded = functional.pad(distinct, (0, 0, 0, -len(distinct) % BATCH_STEP))
        values = []
        for batch in padded.split(PATCHES_PER_BATCH[self.ids.device.type]):
            end_to_end = self.values.index_select(0, batch.flatten())[None]
            values.append(as_rows(layer(as_image(end_to_end), stride=(1, width)))[0])
        return self._replace(ids=ids, values=torch.cat(values)[: len(distinct)])


def _distinct(patches: torch.Tensor, n_ids: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the distinct patches, and each patch's row among them.

    Patches are compared by a key whose digits are their IDs.
    """
    keys, bound = torch.zeros_like(patches[..., 0]), 1
    for digits in patches.unbind(-1):
        if bound * n_ids >= 2**63:
            used, keys = keys.unique(return_inverse=True)
            bound = len(used)
        keys, bound = keys * n_ids + digits, bound * n_ids
    used, ids = keys.unique(return_inverse=True)
    places = torch.arange(ids.numel(), device=ids.device)
    examples = torch.empty_like(used).scatter_(0, ids.flatten(), places)
    return patches[examples // ids.shape[1], examples % ids.shape[1]], ids

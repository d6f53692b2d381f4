"""The deep set network of Clarke et al., for a stack of models at once.

    score(set) = sigmoid(rho(max over the set of phi(variant)))

Activations are models x features x sets, so that the long axis is the contiguous one.
"""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu

from rvflow.deepset.pooling import pool

NO_SETS = torch.empty(0, dtype=torch.int64)
PHI_WIDTHS = (20, 20)
RHO_WIDTHS = (10, 10, 1)
NEGATIVE_SLOPE = 0.01


def layer_shapes(n_inputs: int) -> list[tuple[int, int]]:
    """Return each layer's numbers of outputs and inputs, for phi and then rho."""
    return [(out, inp) for inp, out in pairwise([n_inputs, *PHI_WIDTHS, *RHO_WIDTHS])]


def keep_inputs(parameters: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Return the parameters without the inputs that `kept` does not mark.

    The smaller models score as if those inputs were 0.
    """
    is_kept = np.ones(parameters.shape[1], bool)
    is_kept[: PHI_WIDTHS[0] * len(kept)] = np.tile(kept, PHI_WIDTHS[0])
    return np.ascontiguousarray(parameters[:, is_kept])


def uniform_like_linear(shape: tuple[int, ...], fan_in: int, generator: torch.Generator) -> Tensor:
    """Draw initial values as `torch.nn.Linear` does."""
    return (2 * torch.rand(shape, generator=generator) - 1) / fan_in**0.5


def take(values: Tensor, index: Tensor) -> Tensor:
    """Return `values[..., index]`, with a much faster gradient than indexing has."""
    return values.gather(-1, index.expand(*values.shape[:-1], -1))


class DeepSets(nn.Module):
    """A stack of networks that read the same inputs.

    `parameters` is models x numbers: each layer's weights (out x in), and then its biases.
    """

    def __init__(self, parameters: Tensor, n_inputs: int) -> None:
        super().__init__()
        self.flat = nn.Parameter(parameters)
        self._shapes = layer_shapes(n_inputs)

    @classmethod
    def random(cls, n_models: int, n_inputs: int, generator: torch.Generator) -> "DeepSets":
        """Return untrained networks, each with a different random start."""
        layers = [
            uniform_like_linear((n_models, out * (inp + 1)), inp, generator)
            for out, inp in layer_shapes(n_inputs)
        ]
        return cls(torch.cat(layers, dim=1), n_inputs)

    @classmethod
    def stored(cls, parameters: np.ndarray, n_inputs: int) -> "DeepSets":
        """Return trained networks for scoring, which keep no gradients."""
        return cls(torch.tensor(parameters, dtype=torch.float32), n_inputs).requires_grad_(False)

    def layers(self) -> list[tuple[Tensor, Tensor]]:
        """Return each layer's weights as models x out x in, and biases as models x out x 1."""
        pieces = self.flat.split([n for out, inp in self._shapes for n in (out * inp, out)], dim=1)
        return [
            (pieces[2 * index].reshape(-1, out, inp), pieces[2 * index + 1].unsqueeze(2))
            for index, (out, inp) in enumerate(self._shapes)
        ]

    def forward(self, inputs: Tensor, members: Tensor = NO_SETS, sizes: Tensor = NO_SETS) -> Tensor:
        """Return models x sets of scores: for each column of `inputs` alone, and then larger sets.

        Column 0 is the all-zero annotation row. `members` lists the larger sets' columns, set after
        set, and `sizes` says how many each has.
        """
        n_models, layers = len(self.flat), self.layers()
        # All models read the same inputs, so their first layers are one matrix product.
        weight, bias = layers[0]
        hidden = torch.addmm(bias.flatten(0, 1), weight.flatten(0, 1), inputs)
        hidden = leaky_relu(hidden, NEGATIVE_SLOPE, inplace=True).unflatten(0, (n_models, -1))
        # The activation never falls, so it can follow the maximum.
        hidden = pool(torch.baddbmm(layers[1][1], layers[1][0], hidden), members, sizes)
        for weight, bias in layers[2:]:
            hidden = torch.baddbmm(bias, weight, leaky_relu(hidden, NEGATIVE_SLOPE, inplace=True))
        return hidden.squeeze(1).sigmoid()

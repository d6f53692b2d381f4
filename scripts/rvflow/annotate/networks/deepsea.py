"""DeepSEA (Zhou and Troyanskaya 2015), from the state dict that Kipoi publishes."""

import hashlib
import pickle
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from rvflow.annotate.networks.common import best_device, full_precision
from rvflow.annotate.networks.patches import Activations
from rvflow.runtime.errors import InputError
from rvflow.runtime.files import reading

WINDOW = 1000
VARIANT_AT = 499
N_TRACKS = 919
SHAPES = [(320, 4, 1, 8), (480, 320, 1, 8), (960, 480, 1, 8), (925, 50_880), (N_TRACKS, 925)]
TRAINED_ORDER = [0, 2, 1, 3]  # A, G, C, T
FLOOR = 1e-6
WINDOWS_PER_BATCH = 256
PUBLISHED_MD5 = "89e640bf6bdbe1ff165f484d9796efc7"  # of Kipoi's deepsea_predict.pth


class DeepSea:
    """Predicts N_TRACKS chromatin features from windows of WINDOW bases."""

    def __init__(self, path: Path, device: torch.device | None = None) -> None:
        self.device = device or best_device()
        remedy = (
            "Give Kipoi's deepsea_predict.pth unchanged, or weights saved by PyTorch 1.6 or later."
        )
        try:
            with reading(path), path.open("rb") as file:
                # The published file is older than PyTorch's safe format. No other is trusted.
                is_published = hashlib.file_digest(file, "md5").hexdigest() == PUBLISHED_MD5
                file.seek(0)
                state = torch.load(file, map_location=self.device, weights_only=not is_published)
        except (pickle.UnpicklingError, RuntimeError, IndexError, KeyError):
            raise InputError(f"{path} is not a PyTorch file of weights alone. {remedy}") from None
        # Shapes tell the layers apart, whichever wrapper's numbers their names carry.
        names = {
            tuple(values.shape): name.removesuffix("weight")
            for name, values in (state.items() if isinstance(state, dict) else [])
            if name.endswith(".weight")
        }
        if set(names) != set(SHAPES) or len(state) != 2 * len(SHAPES):
            raise InputError(f"{path} does not hold the five layers of DeepSEA. {remedy}")
        self._layers = [
            (state[names[shape] + "weight"], state[names[shape] + "bias"]) for shape in SHAPES
        ]
        # The first dense layer is a convolution as wide as its input.
        self._layers[3] = self._layers[3][0].view(925, 960, 1, -1), self._layers[3][1]
        self._layers[:4] = [
            (w.contiguous(memory_format=torch.channels_last), b) for w, b in self._layers[:4]
        ]

    @torch.inference_mode()
    @full_precision()
    def predict(self, windows: Sequence[str]) -> np.ndarray:
        """Return the probabilities as windows x tracks, averaged over both strands."""
        size, results = WINDOWS_PER_BATCH, [torch.empty(0, N_TRACKS)]
        for start in range(0, len(windows), size):
            ids, bases = Activations.of_bases(windows[start : start + size], self.device, 0.25)
            ids = torch.cat([ids, torch.where(ids < 4, 3 - ids, ids).flip(1)])
            found = Activations(ids, bases[:, TRAINED_ORDER])
            for layer in self._layers[:2]:
                found = found.convolve(*layer).map(_activated).pool(4, 4)
            for layer in self._layers[2:4]:
                found = found.convolve(*layer).map(_activated)
            both = functional.linear(found.flatten().values, *self._layers[4]).sigmoid()
            results.append(both.unflatten(0, (2, -1)).mean(dim=0).cpu())
        return torch.cat(results).numpy()


def _activated(values: torch.Tensor) -> torch.Tensor:
    return functional.threshold(values, 0, FLOOR, inplace=True)

"""DeepRiPe (Ghanbari and Ohler 2020), in the sequence-only form of Monti et al."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from rvflow.annotate.networks.common import best_device, full_precision, one_hot
from rvflow.annotate.networks.deepripe_tracks import PROTEINS, file_name, input_length
from rvflow.annotate.networks.keras_chain import KerasChain
from rvflow.annotate.networks.patches import Activations

WINDOW = 204
VARIANT_AT = 101
LONGEST_ALT = 101
N_SHIFTS = 4
WINDOWS_PER_BATCH = {"cpu": 256, "cuda": 2048}
GRADIENT_STEPS = 128


class DeepRipe:
    """Predicts the binding of proteins to RNA, for some tracks. A track is a model and a protein.

    Windows have WINDOW bases, in the RNA's direction.
    """

    def __init__(
        self, folder: Path, tracks: Sequence[tuple[str, str]], device: torch.device | None = None
    ) -> None:
        self.device, self.tracks = device or best_device(), list(tracks)
        self._models = {
            model: KerasChain(
                folder / file_name(model),
                "DeepRiPe",
                input_length(model),
                len(PROTEINS[model]),
                self.device,
            )
            for model in dict.fromkeys(model for model, _ in tracks)
        }

    @torch.inference_mode()
    @full_precision()
    def binding(self, windows: Sequence[str]) -> np.ndarray:
        """Return the probabilities of binding, as windows x tracks."""
        size, results = WINDOWS_PER_BATCH[self.device.type], [torch.empty(0, len(self.tracks))]
        for start in range(0, len(windows), size):
            bases = Activations.of_bases(windows[start : start + size], self.device)
            outputs = {model: self._over_shifts(model, bases) for model in self._models}
            columns = [
                outputs[model][:, PROTEINS[model].index(protein)] for model, protein in self.tracks
            ]
            results.append(torch.stack(columns, dim=1).cpu())
        return torch.cat(results).numpy()

    @full_precision()
    def attribution(self, window: str, track: tuple[str, str]) -> np.ndarray:
        """Return what each base adds to the binding of an all-N window, by integrated gradients."""
        (model, protein), bases = track, one_hot([window], self.device)
        steps = (torch.arange(GRADIENT_STEPS, device=self.device) + 0.5) / GRADIENT_STEPS
        path = (steps[:, None, None] * bases).requires_grad_()
        ids = torch.arange(GRADIENT_STEPS * WINDOW, device=self.device).view(-1, WINDOW)
        binding = self._over_shifts(model, Activations(ids, path.flatten(0, 1)))[
            :, PROTEINS[model].index(protein)
        ]
        [gradients] = torch.autograd.grad(binding.sum(), path)
        return (gradients.mean(dim=0) * bases[0]).sum(dim=1).cpu().numpy()

    def _over_shifts(self, model: str, bases: Activations) -> torch.Tensor:
        """Return windows x proteins: a model's mean output over N_SHIFTS shifts by one base."""
        length = input_length(model)
        first = (WINDOW - N_SHIFTS - length) // 2
        crops = torch.cat([bases.ids.narrow(1, first + shift, length) for shift in range(N_SHIFTS)])
        return (
            self._models[model](bases._replace(ids=crops)).unflatten(0, (N_SHIFTS, -1)).mean(dim=0)
        )

"""SpliceAI (Jaganathan et al. 2019), for many variants of one transcript.

Each layer of ALT differs from REF only within the layer's reach of the variant, and matters only
within the remaining layers' reach of the output window. So REF is run once for a cluster of
variants and every layer is kept. For ALT, a layer is computed where both hold, and its input is
made up to size with REF's values.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np
import torch
from torch.nn import functional

from rvflow.annotate.networks.common import (
    as_image,
    as_rows,
    best_device,
    full_precision,
    image_kernel,
    keras_file,
    keras_weights,
    one_hot,
)

N_MODELS = 5
GROUPS = [(11, 1), (11, 4), (21, 10), (41, 25)]  # width and dilation
UNITS_PER_GROUP = 4
CHANNELS = 32
REACH = 5000
DISTANCE = 50
MARGIN = REACH + DISTANCE
LONGEST_REF = 2 * DISTANCE
EPSILON = 1e-3
LONGEST_CLUSTER = 15_000  # bounds the kept layers, at 6 kB a base
VARIANTS_PER_BATCH = {"cpu": 4, "cuda": 256}
ACCEPTOR, DONOR = 1, 2


class Variant(NamedTuple):
    """A variant's place in a transcript's sequence, and the bases that replace REF there."""

    start: int  # of REF in the sequence, from 0
    ref_length: int
    alt: str


class _ResidualUnit(NamedTuple):
    scale: torch.Tensor
    shift: torch.Tensor
    first: tuple[torch.Tensor, torch.Tensor]  # with the second normalisation folded in
    second: tuple[torch.Tensor, torch.Tensor]
    dilation: int
    reach: int  # of each of the two convolutions


# Gives a layer's values to a distance from the variant, given its number and the values in hand.
Widen = Callable[[int, torch.Tensor, int], torch.Tensor]


class _Model:
    def __init__(self, file: h5py.File, device: torch.device) -> None:
        def placed(*arrays: torch.Tensor) -> list[torch.Tensor]:
            return [array.float().to(device) for array in arrays]

        def convolution(number: int, *shape: int) -> list[torch.Tensor]:
            kernel, bias = keras_weights(file, f"conv1d_{number}")
            if kernel.shape != shape:
                raise ValueError(f"conv1d_{number} has shape {tuple(kernel.shape)}")
            return [kernel, bias]

        def normalisation(number: int) -> tuple[torch.Tensor, torch.Tensor]:
            gamma, beta, mean, variance = keras_weights(file, f"batch_normalization_{number}")
            scale = gamma / (variance + EPSILON).sqrt()
            return scale, beta - mean * scale

        kernel, bias = convolution(1, 1, 4, CHANNELS)
        self.embedding = placed(kernel[0], bias)
        last, last_bias = convolution(39, 1, CHANNELS, 3)
        skips = [
            convolution(2 + 9 * group, 1, CHANNELS, CHANNELS) for group in range(len(GROUPS) + 1)
        ]
        self.skips = placed(*(kernel[0] @ last[0] for kernel, _ in skips))
        [self.bias] = placed(
            torch.stack([bias for _, bias in skips]).sum(dim=0) @ last[0] + last_bias
        )
        self.units = []
        for group, (width, dilation) in enumerate(GROUPS):
            for unit in range(UNITS_PER_GROUP):
                number, norm = 3 + 9 * group + 2 * unit, 1 + 2 * (UNITS_PER_GROUP * group + unit)
                (one, one_bias), (two, two_bias) = (
                    convolution(number + n, width, CHANNELS, CHANNELS) for n in range(2)
                )
                scale, shift = normalisation(norm + 1)
                one, one_bias, two, two_bias = placed(
                    one * scale, one_bias * scale + shift, two, two_bias
                )
                convolutions = (image_kernel(one), one_bias), (image_kernel(two), two_bias)
                scale, shift = placed(*normalisation(norm))
                self.units.append(
                    _ResidualUnit(scale, shift, *convolutions, dilation, dilation * (width // 2))
                )

    def run(self, bases: torch.Tensor, widen: Widen, changed: int) -> torch.Tensor:
        """Return the probabilities of a core of bases, and of DISTANCE more on each side.

        `bases` reach `changed` positions beyond the core on each side.
        """
        trunk = bases @ self.embedding[0] + self.embedding[1]
        needed = MARGIN
        logits = widen(0, trunk, DISTANCE) @ self.skips[0] + self.bias
        for number, unit in enumerate(self.units):
            halves = []
            for _ in range(2):
                needed -= unit.reach
                changed = min(changed + unit.reach, needed)
                halves.append(changed)
            wide = widen(2 * number, trunk, halves[0] + unit.reach)
            hidden = torch.addcmul(unit.shift, wide, unit.scale).relu_()
            hidden = _convolve(hidden, unit.first, unit.dilation).relu_()
            hidden = widen(2 * number + 1, hidden, halves[1] + unit.reach)
            spare = halves[0] + unit.reach - halves[1]
            trunk = _convolve(hidden, unit.second, unit.dilation)
            trunk += wide[:, spare : wide.shape[1] - spare]
            if (number + 1) % UNITS_PER_GROUP == 0:
                skip = self.skips[(number + 1) // UNITS_PER_GROUP]
                logits += widen(2 * number + 2, trunk, DISTANCE) @ skip
        return logits.softmax(dim=-1)


def _convolve(
    values: torch.Tensor, weights: tuple[torch.Tensor, torch.Tensor], dilation: int
) -> torch.Tensor:
    return as_rows(functional.conv2d(as_image(values), *weights, dilation=(1, dilation)))


class _Cluster:
    """One model's layers for the reference, whose core lies MARGIN inside each end of `bases`."""

    def __init__(self, model: _Model, bases: torch.Tensor) -> None:
        self._model, self._length = model, bases.shape[1]
        self._layers: dict[int, torch.Tensor] = {}

        def keep(number: int, values: torch.Tensor, half: int) -> torch.Tensor:
            self._layers[number] = values[0]
            return _cropped(values, self._length - 2 * MARGIN + 2 * half)

        self.probabilities = model.run(bases, keep, MARGIN)[0]

    def alternatives(
        self, alts: torch.Tensor, starts: torch.Tensor, stops: torch.Tensor
    ) -> torch.Tensor:
        """Return the probabilities with ALTs of one length put between their starts and stops."""

        def widen(number: int, values: torch.Tensor, half: int) -> torch.Tensor:
            have = (values.shape[1] - alts.shape[1]) // 2
            if half <= have:
                return _cropped(values, alts.shape[1] + 2 * half)
            layer = self._layers[number]
            lost = (self._length - len(layer)) // 2
            runs = layer.unfold(0, half - have, 1).transpose(1, 2)
            return torch.cat([runs[starts - half - lost], values, runs[stops + have - lost]], dim=1)

        return self._model.run(alts, widen, 0)


def _cropped(values: torch.Tensor, length: int) -> torch.Tensor:
    return values.narrow(1, (values.shape[1] - length) // 2, length)


def _clusters(variants: Sequence[Variant]) -> Iterator[list[int]]:
    """Yield the numbers of nearby variants, for which one run of the reference serves.

    Bridging a gap costs less than starting afresh until it is about as long as the reach.
    """
    cluster: list[int] = []
    for number in sorted(range(len(variants)), key=lambda n: variants[n].start):
        start = variants[number].start
        if cluster and (
            start - variants[cluster[-1]].start > REACH
            or start - variants[cluster[0]].start > LONGEST_CLUSTER
        ):
            yield cluster
            cluster = []
        cluster.append(number)
    if cluster:
        yield cluster


class SpliceAi:
    """Predicts splice sites, as the mean of the five published models in a folder."""

    def __init__(self, folder: Path, device: torch.device | None = None) -> None:
        self.device, self._models = device or best_device(), []
        for number in range(1, N_MODELS + 1):
            with keras_file(folder / f"spliceai{number}.h5", "SpliceAI") as file:
                self._models.append(_Model(file, self.device))

    @torch.inference_mode()
    @full_precision()
    def probabilities(
        self, sequence: str, variants: Sequence[Variant]
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """Return each variant's splice site probabilities for REF and for ALT.

        Each is positions x (neither, acceptor, donor), over the allele and DISTANCE bases on each
        side. `sequence` is the transcript in its own direction. Everything outside it counts as N.
        """
        results: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        for cluster in _clusters(variants):
            low = variants[cluster[0]].start - MARGIN
            high = max(variants[n].start + variants[n].ref_length for n in cluster) + MARGIN
            context = ("N" * max(-low, 0) + sequence[max(low, 0) : high]).ljust(high - low, "N")
            in_context = [variants[n]._replace(start=variants[n].start - low) for n in cluster]
            results.update(zip(cluster, self._of_cluster(context, in_context), strict=True))
        return [results[number] for number in range(len(variants))]

    def _of_cluster(
        self, context: str, variants: list[Variant]
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        def alt_length(number: int) -> int:
            return len(variants[number].alt)

        size, batches, inputs = VARIANTS_PER_BATCH[self.device.type], [], []
        for _, alike in groupby(sorted(range(len(variants)), key=alt_length), alt_length):
            numbers = list(alike)
            batches += [numbers[start : start + size] for start in range(0, len(numbers), size)]
        for batch in batches:
            starts, lengths, alts = zip(*(variants[n] for n in batch), strict=True)
            places = torch.tensor([starts, np.add(starts, lengths).tolist()], device=self.device)
            inputs.append((one_hot(alts, self.device), *places))
        outputs = []
        for model in self._models:
            cluster = _Cluster(model, one_hot([context], self.device))
            outputs.append(
                [cluster.probabilities, *(cluster.alternatives(*batch) for batch in inputs)]
            )
            del cluster
        reference, *others = (
            torch.stack(by_model).mean(dim=0).cpu().numpy()
            for by_model in zip(*outputs, strict=True)
        )
        of_alt = {
            n: alt
            for batch, of_batch in zip(batches, others, strict=True)
            for n, alt in zip(batch, of_batch, strict=True)
        }
        return [
            (reference[start - MARGIN :][: length + 2 * DISTANCE], of_alt[number])
            for number, (start, length, _) in enumerate(variants)
        ]


def can_score(ref_length: np.ndarray, alt_length: np.ndarray) -> np.ndarray:
    """Mark the variants that Illumina's program scores: SNVs and plain indels, to LONGEST_REF."""
    return (np.minimum(ref_length, alt_length) == 1) & (ref_length <= LONGEST_REF)


def delta_scores(
    ref: np.ndarray, alt: np.ndarray, boundary: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the scores of acceptor gain and loss and donor gain and loss, and offsets from POS.

    `ref` and `alt` are a variant's probabilities, in the genome's direction. Given the offset of
    the nearest exon `boundary`, a gain there and a loss anywhere else are masked.
    """
    anchor = alt[DISTANCE:-DISTANCE].max(axis=0, keepdims=True)
    deleted = np.zeros((len(ref) - 2 * DISTANCE - 1, 3), alt.dtype)
    aligned = np.concatenate([alt[:DISTANCE], anchor, deleted, alt[-DISTANCE:]])
    change = (aligned - ref)[: 2 * DISTANCE + 1]
    changes = change[:, [ACCEPTOR, ACCEPTOR, DONOR, DONOR]] * np.array([1, -1, 1, -1], change.dtype)
    scores, offsets = changes.max(axis=0), changes.argmax(axis=0) - DISTANCE
    if boundary is not None:
        scores[(offsets == boundary) == [True, False, True, False]] = 0
    return scores, offsets

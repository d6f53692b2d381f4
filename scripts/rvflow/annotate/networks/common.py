"""What the three networks share."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np
import torch

from rvflow.runtime.errors import InputError
from rvflow.runtime.files import reading

BASES = "ACGT"


def best_device() -> torch.device:
    """Return the GPU if there is one, and otherwise the CPU."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@contextmanager
def full_precision() -> Iterator[None]:
    """Keep a GPU from convolving with 10 bits of mantissa, which would swamp a variant's effect."""
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield


def one_hot(sequences: Sequence[str], device: torch.device, unknown: float = 0.0) -> torch.Tensor:
    """Encode sequences of one length as sequences x positions x (A, C, G, T).

    Any other letter gets `unknown` in all four channels.
    """
    rows = np.full((256, 4), unknown, np.float32)
    rows[[ord(base) for base in BASES]] = np.eye(4)
    codes = np.frombuffer("".join(sequences).encode("ascii"), np.uint8)
    return torch.from_numpy(rows[codes].reshape(len(sequences), -1, 4)).to(device)


def as_image(values: torch.Tensor) -> torch.Tensor:
    """View sequences x positions x channels as images: sequences x channels x 1 x positions.

    The channels-last kernels of 2-D convolutions are twice as fast as 1-D ones.
    """
    return values[:, None].permute(0, 3, 1, 2)


def as_rows(image: torch.Tensor) -> torch.Tensor:
    """Undo `as_image`, and return sequences x positions x channels."""
    return image.permute(0, 2, 3, 1)[:, 0]


def image_kernel(kernel: torch.Tensor) -> torch.Tensor:
    """Turn Keras's kernel of width x in x out into PyTorch's out x in x 1 x width."""
    return as_image(kernel.permute(2, 0, 1).contiguous())


@contextmanager
def keras_file(path: Path, what: str) -> Iterator[h5py.File]:
    """Open a Keras file of the network `what`. Errors in using its content become input errors."""
    try:
        with reading(path), h5py.File(path, "r", locking=False) as file:
            yield file
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(
            f"{path} is not a Keras file of {what} ({error}). Give the file as its makers publish it."
        ) from None


def keras_weights(file: h5py.File, layer: str) -> list[torch.Tensor]:
    """Return a layer's arrays in double precision, in Keras's order."""
    group = file["model_weights"][layer]
    return [torch.from_numpy(group[name][()]).double() for name in group.attrs["weight_names"]]

"""A Keras file of one-dimensional layers in a chain, rebuilt in PyTorch from its own description."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch.nn import functional

from rvflow.annotate.networks.common import (
    as_image,
    as_rows,
    image_kernel,
    keras_file,
    keras_weights,
)

Layer = Callable[[torch.Tensor], torch.Tensor]
ACTIVATIONS: dict[str, list[Layer]] = {
    "linear": [],
    "relu": [torch.relu],
    "sigmoid": [torch.sigmoid],
}
IDLE = ("InputLayer", "Dropout")
SUPPORTED = {"padding": "valid", "data_format": "channels_last", "use_bias": True, "groups": 1}


class KerasChain:
    """Takes sequences x `length` x 4, and gives sequences x `n_outputs`."""

    def __init__(
        self, path: Path, what: str, length: int, n_outputs: int, device: torch.device
    ) -> None:
        self._layers: list[Layer] = []
        with keras_file(path, what) as file:
            for layer in json.loads(file.attrs["model_config"])["config"]["layers"]:
                kind, config = layer["class_name"], layer["config"]
                if kind not in IDLE:
                    weights = [
                        array.float().to(device) for array in keras_weights(file, config["name"])
                    ]
                    self._layers += [_layer(kind, config, weights), *_activation(config)]
            shape = tuple(self(torch.zeros(1, length, 4, device=device)).shape[1:])
            if shape != (n_outputs,):
                raise ValueError(f"its output has shape {shape}, where {n_outputs} values belong")

    def __call__(self, bases: torch.Tensor) -> torch.Tensor:
        values = as_image(bases)
        for layer in self._layers:
            values = layer(values)
        return values


def _activation(config: dict[str, Any]) -> list[Layer]:
    if (name := str(config.get("activation", "linear"))) not in ACTIVATIONS:
        raise ValueError(f"layer {config['name']} has the unknown activation {name}")
    return ACTIVATIONS[name]


def _layer(kind: str, config: dict[str, Any], weights: list[torch.Tensor]) -> Layer:
    for key, value in SUPPORTED.items():
        if config.get(key, value) != value:
            raise ValueError(f"layer {config['name']} has {key} {config[key]}")
    if kind == "Conv1D":
        steps = {"stride": (1, *config["strides"]), "dilation": (1, *config["dilation_rate"])}
        return partial(functional.conv2d, weight=image_kernel(weights[0]), bias=weights[1], **steps)
    if kind == "MaxPooling1D":
        return partial(
            functional.max_pool2d,
            kernel_size=(1, *config["pool_size"]),
            stride=(1, *config["strides"]),
        )
    if kind == "Flatten":
        return lambda image: as_rows(image).flatten(1)
    if kind == "Dense":
        return partial(functional.linear, weight=weights[0].T, bias=weights[1])
    raise ValueError(f"layer {config['name']} is of the unknown kind {kind}")

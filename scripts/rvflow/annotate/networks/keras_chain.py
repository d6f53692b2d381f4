"""A Keras file of one-dimensional layers in a chain, rebuilt in PyTorch from its own description."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch

from rvflow.annotate.networks.common import image_kernel, keras_file, keras_weights
from rvflow.annotate.networks.patches import Activations

Layer = Callable[[Activations], Activations]
ACTIVATIONS: dict[str, list[Layer]] = {
    "linear": [],
    "relu": [partial(Activations.map, function=torch.relu)],
    "sigmoid": [partial(Activations.map, function=torch.sigmoid)],
}
IDLE = ("InputLayer", "Dropout")
SUPPORTED = {"padding": "valid", "data_format": "channels_last", "use_bias": True, "groups": 1}


class KerasChain:
    """A network that takes sequences of `length` bases, and returns sequences x `n_outputs`."""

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
            shape = tuple(self(Activations.of_bases(["N" * length], device)).shape[1:])
            if shape != (n_outputs,):
                raise ValueError(f"its output has shape {shape}, where {n_outputs} values belong")

    def __call__(self, found: Activations) -> torch.Tensor:
        for layer in self._layers:
            found = layer(found)
        return found.values[found.ids].squeeze(1)


def _activation(config: dict[str, Any]) -> list[Layer]:
    if (name := str(config.get("activation", "linear"))) not in ACTIVATIONS:
        raise ValueError(f"layer {config['name']} has the unknown activation {name}")
    return ACTIVATIONS[name]


def _layer(kind: str, config: dict[str, Any], weights: list[torch.Tensor]) -> Layer:
    for key, value in SUPPORTED.items():
        if config.get(key, value) != value:
            raise ValueError(f"layer {config['name']} has {key} {config[key]}")
    if kind == "Conv1D":
        kernel, steps = image_kernel(weights[0]), (*config["strides"], *config["dilation_rate"])
        return lambda found: found.convolve(kernel, weights[1], *steps)
    if kind == "MaxPooling1D":
        return lambda found: found.pool(*config["pool_size"], *config["strides"])
    if kind == "Flatten":
        return Activations.flatten
    if kind == "Dense":
        return lambda found: found.map(lambda values: values @ weights[0] + weights[1])
    raise ValueError(f"layer {config['name']} is of the unknown kind {kind}")

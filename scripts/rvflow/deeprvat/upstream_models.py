"""Reading upstream DeepRVAT's folder of trained models. Its pickles are never executed."""

import pickle
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import yaml

from rvflow.runtime.errors import InputError
from rvflow.runtime.files import open_text, reading

CONFIG = "model_config.yaml"
ARCHITECTURE = {"activation": "LeakyReLU", "pool": "max", "use_sigmoid": True}
LAYERS = [
    *(f"agg_model.phi.phi_linear_{number}" for number in range(2)),
    *(f"agg_model.rho.rho_linear_{number}" for number in range(3)),
]


def read_input_names(folder: Path) -> list[str]:
    """Return the annotations that the models take, in order. Refuse any other architecture."""
    try:
        with reading(path := folder / CONFIG), open_text(path) as file:
            config = yaml.safe_load(file)
        names, network = list(config["rare_variant_annotations"]), config["model"]["config"]
    except (yaml.YAMLError, KeyError, TypeError):
        raise InputError(f"{path} is not DeepRVAT's model config. Copy the folder again.") from None
    for key, value in ARCHITECTURE.items():
        if network.get(key) != value:
            raise InputError(f"{path} has {key}: {network.get(key)}, and rvflow runs only {value}.")
    return names


def read_parameters(folder: Path, shapes: Sequence[tuple[int, int]]) -> np.ndarray:
    """Return the parameters of the models that are not marked as dropped, as models x parameters.

    `shapes` are those of the layers' weight matrices. A model that is marked as reversed has its
    last layer negated.
    """
    import torch

    expected = {
        f"{layer}.{part}": shape[:n_axes]
        for layer, shape in zip(LAYERS, shapes, strict=True)
        for part, n_axes in (("weight", 2), ("bias", 1))
    }
    models = []
    for path in sorted(folder.glob("repeat_*/best/bag_*.ckpt")):
        if path.with_suffix(".ckpt.dropped").exists():
            continue
        try:
            state = torch.load(path, map_location="cpu", weights_only=True)["state_dict"]
        except (pickle.UnpicklingError, RuntimeError, OSError, EOFError, KeyError):
            raise InputError(
                f"{path} is damaged, or holds more than weights. Copy the published file again."
            ) from None
        if {k: tuple(v.shape) for k, v in state.items() if k.startswith("agg_model")} != expected:
            raise InputError(
                f"{path} is not the paper's network on {shapes[0][1]} inputs. Give a model that is."
            )
        if path.with_suffix(".ckpt.reverse").exists():
            state |= {name: -state[name] for name in list(expected)[-2:]}
        models.append(torch.cat([state[name].ravel() for name in expected]).float().numpy())
    if not models:
        raise InputError(f"{folder} has no repeat_*/best/bag_0.ckpt. Copy the whole folder.")
    return np.array(models)

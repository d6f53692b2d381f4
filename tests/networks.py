"""Networks of the published architectures with random weights, and plain versions of each."""

import os

import numpy as np
import torch
from torch import nn

os.environ["KERAS_BACKEND"] = "torch"


def encoded(sequence, unknown=0.0):
    return np.array(
        [[unknown if base == "N" else base == b for b in "ACGT"] for base in sequence], np.float32
    )


def keras_deepripe(length, n_outputs, seed, middle=()):
    import keras
    from keras import layers

    keras.utils.set_random_seed(seed)
    random = {"kernel_initializer": "he_normal", "bias_initializer": "random_normal"}
    values = bases = keras.Input((length, 4), name="left_input")
    for layer in [
        layers.Conv1D(90, 7, activation="relu", name="left_conv1", **random),
        layers.MaxPooling1D(4, 2),
        layers.Dropout(0.25),
        *middle,
        layers.Conv1D(100, 5, activation="relu", name="conv_merged", **random),
        layers.MaxPooling1D(10, 5),
        layers.Dropout(0.25),
        layers.Flatten(),
        layers.Dense(250, activation="relu", name="hidden1", **random),
        layers.Dense(n_outputs, activation="sigmoid", name="output", **random),
    ]:
        values = layer(values)
    return keras.Model(bases, values)


def write_deepripe(folder, shapes):
    """`shapes` gives each file's input length and number of outputs. Returns the Keras models."""
    folder.mkdir(exist_ok=True)
    models = {
        name: keras_deepripe(*shape, seed) for seed, (name, shape) in enumerate(shapes.items())
    }
    for name, model in models.items():
        model.save(folder / name)
    return models


def plain_deepsea():
    """With its modules at the places that give the published state dict's names."""
    torch.manual_seed(0)
    floor, pool, idle = nn.Threshold(0, 1e-6), nn.MaxPool2d((1, 4)), nn.Identity()
    layers = nn.Sequential(
        *[nn.Conv2d(4, 320, (1, 8)), floor, pool, idle],
        *[nn.Conv2d(320, 480, (1, 8)), floor, pool, idle],
        *[nn.Conv2d(480, 960, (1, 8)), floor, idle, nn.Flatten()],
        *[nn.Sequential(idle, nn.Linear(50_880, 925)), floor],
        *[nn.Sequential(idle, nn.Linear(925, 919)), nn.Sigmoid()],
    )
    for name, values in layers.requires_grad_(False).named_parameters():
        values *= 2.5 if name.endswith("weight") else 1  # so that a base still matters at the end
    return nn.Sequential(idle, idle, layers)


def plain_deepsea_prediction(model, sequence):
    complement = sequence[::-1].translate(str.maketrans("ACGT", "TGCA"))
    both = np.stack(
        [encoded(strand, 0.25)[:, [0, 2, 1, 3]].T[:, None] for strand in (sequence, complement)]
    )
    return model(torch.from_numpy(both)).mean(dim=0).numpy()


def plain_spliceai(file, sequence):
    """One model on one whole sequence, padded as in Keras, less 5,000 positions at each end."""

    def array(layer, name):
        return torch.from_numpy(file[f"model_weights/{layer}/{layer}/{name}:0"][()])

    def convolve(values, number, dilation=1):
        kernel, bias = (array(f"conv1d_{number}", name) for name in ("kernel", "bias"))
        return nn.functional.conv1d(
            values, kernel.permute(2, 1, 0), bias, padding="same", dilation=dilation
        )

    def normalise(values, number):
        names = "moving_mean", "moving_variance", "gamma", "beta"
        arrays = (array(f"batch_normalization_{number}", name) for name in names)
        return nn.functional.batch_norm(values, *arrays, eps=1e-3).relu()

    trunk = convolve(torch.from_numpy(encoded(sequence).T[None]), 1)
    skip, convolutions, norms = convolve(trunk, 2), iter(range(3, 40)), iter(range(1, 33))
    for dilation in (1, 4, 10, 25):
        for _ in range(4):
            values = trunk
            for _ in range(2):
                values = convolve(normalise(values, next(norms)), next(convolutions), dilation)
            trunk = trunk + values
        skip = skip + convolve(trunk, next(convolutions))
    return convolve(skip[..., 5000:-5000], 39).softmax(dim=1)[0].T.numpy()

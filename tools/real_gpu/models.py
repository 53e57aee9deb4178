"""Three kinds of Keras model, on which check_model() is held against real training."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any

STEPS = 4  # enough for fit() to hold as many batches as it ever will


def _compiled(inputs: Any, features: Any) -> Any:
    keras = importlib.import_module("keras")
    model = keras.Model(inputs, keras.layers.Dense(10, activation="softmax")(features))
    model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
    return model


def dense() -> Any:
    keras = importlib.import_module("keras")
    x = inputs = keras.Input((512,))
    for _ in range(4):
        x = keras.layers.Dense(2048, activation="relu")(x)
    return _compiled(inputs, x)


def convolutional() -> Any:
    keras = importlib.import_module("keras")
    layers = keras.layers
    x = inputs = keras.Input((64, 64, 3))
    for filters in (32, 64, 128):
        x = layers.BatchNormalization()(layers.Conv2D(filters, 3, padding="same")(x))
        x = layers.MaxPooling2D()(layers.ReLU()(x))
    return _compiled(inputs, layers.GlobalAveragePooling2D()(x))


def transformer() -> Any:
    keras = importlib.import_module("keras")
    layers = keras.layers
    inputs = keras.Input((256,), dtype="int32")
    x = layers.Embedding(20000, 256)(inputs)
    for _ in range(2):
        x = layers.LayerNormalization()(x + layers.MultiHeadAttention(4, 64)(x, x))
        inner = layers.Dropout(0.1)(layers.Dense(1024, activation="relu")(x))
        x = layers.LayerNormalization()(x + layers.Dense(256)(inner))
    return _compiled(inputs, layers.GlobalAveragePooling1D()(x))


MODELS: dict[str, Callable[[], Any]] = {
    make.__name__: make for make in (dense, convolutional, transformer)
}


def train(model: Any, batch_size: int) -> None:
    numpy = importlib.import_module("numpy")
    (given,) = model.inputs
    x = numpy.zeros((STEPS * batch_size, *given.shape[1:]), given.dtype)
    model.fit(x, numpy.zeros(len(x), "int32"), batch_size=batch_size, verbose=0)
    # On newer JAX, a quiet fit() that ran out of memory returns, and the error waits here.
    model.trainable_weights[0].numpy()

"""Fifteen models of the kinds in Deep Learning with R, third edition, on made-up data.

check_model()'s constants were chosen with TUNING alone. HELD_OUT is there to be measured.
"""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any, NamedTuple

keras = importlib.import_module("keras")
layers = keras.layers
SPARSE = "sparse_categorical_crossentropy"


class Case(NamedTuple):
    make: Callable[[], Any]
    batch_size: int
    target: tuple[int, ...] = ()  # the shape of one sample's


def _compiled(inputs: Any, outputs: Any, loss: str, optimizer: str = "adam") -> Any:
    model = keras.Model(inputs, outputs)
    model.compile(optimizer, loss, metrics=["mae" if loss == "mse" else "accuracy"])
    return model


def _yes_or_no(inputs: Any, features: Any) -> Any:
    return _compiled(inputs, layers.Dense(1, "sigmoid")(features), "binary_crossentropy")


def dense() -> Any:
    x = inputs = keras.Input((784,))
    for _ in range(3):
        x = layers.Dropout(0.3)(layers.Dense(1024, "relu")(x))
    return _compiled(inputs, layers.Dense(10, "softmax")(x), SPARSE)


def convnet() -> Any:
    inputs = keras.Input((180, 180, 3))
    x = layers.Rescaling(1 / 255)(inputs)
    for filters in (32, 64, 128, 256):
        x = layers.MaxPooling2D()(layers.Conv2D(filters, 3, activation="relu")(x))
    x = layers.Conv2D(512, 3, activation="relu")(x)
    return _yes_or_no(inputs, layers.GlobalAveragePooling2D()(x))


def small_xception() -> Any:
    inputs = keras.Input((180, 180, 3))
    x = layers.Conv2D(32, 5, use_bias=False)(inputs)
    for filters in (32, 64, 128, 256, 512):
        shortcut = layers.Conv2D(filters, 1, strides=2, padding="same", use_bias=False)(x)
        for _ in range(2):
            x = layers.ReLU()(layers.BatchNormalization()(x))
            x = layers.SeparableConv2D(filters, 3, padding="same", use_bias=False)(x)
        x = layers.MaxPooling2D(3, strides=2, padding="same")(x) + shortcut
    return _yes_or_no(inputs, layers.Dropout(0.5)(layers.GlobalAveragePooling2D()(x)))


def stacked_gru() -> Any:
    inputs = keras.Input((120, 14))
    x = layers.GRU(32, recurrent_dropout=0.5, return_sequences=True)(inputs)
    x = layers.GRU(32, recurrent_dropout=0.5)(x)
    return _compiled(inputs, layers.Dense(1)(layers.Dropout(0.5)(x)), "mse")


def _attending(x: Any, heads: int, inner: int, causal: bool = False) -> Any:
    width = x.shape[-1]
    attention = layers.MultiHeadAttention(heads, width // heads, dropout=0.1 if causal else 0)
    x = layers.LayerNormalization()(x + attention(x, x, use_causal_mask=causal))
    hidden = layers.Dense(inner, "relu")(x)
    return layers.LayerNormalization()(x + layers.Dropout(0.1)(layers.Dense(width)(hidden)))


def text_transformer() -> Any:
    inputs = keras.Input((600,), dtype="int32")
    x = _attending(layers.Embedding(30000, 256)(inputs), 4, 512)
    return _yes_or_no(inputs, layers.GlobalMaxPooling1D()(x))


def fine_tuned() -> Any:
    base = keras.applications.Xception(weights=None, include_top=False, input_shape=(180, 180, 3))
    for layer in base.layers[:-16]:
        layer.trainable = False
    x = layers.Dense(256, "relu")(layers.GlobalAveragePooling2D()(base.output))
    return _yes_or_no(base.input, layers.Dropout(0.25)(x))


def segmentation() -> Any:
    x = inputs = keras.Input((200, 200, 3))
    for filters in (64, 128, 256):
        for strides in (2, 1):
            x = layers.Conv2D(filters, 3, strides, "same", activation="relu")(x)
    for filters in (256, 128, 64):
        for strides in (1, 2):
            x = layers.Conv2DTranspose(filters, 3, strides, "same", activation="relu")(x)
    return _compiled(inputs, layers.Conv2D(3, 3, padding="same", activation="softmax")(x), SPARSE)


def text_lstm() -> Any:
    inputs = keras.Input((600,), dtype="int32")
    x = layers.Embedding(30000, 64, mask_zero=True)(inputs)
    x = layers.Bidirectional(layers.LSTM(64))(x)
    return _yes_or_no(inputs, layers.Dropout(0.5)(x))


def small_gpt() -> Any:
    inputs = keras.Input((256,), dtype="int32")
    x = layers.Embedding(16000, 256)(inputs)
    for _ in range(4):
        x = _attending(x, 4, 1024, causal=True)
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    return _compiled(inputs, layers.Dense(16000)(x), loss)


def denoiser() -> Any:
    def residual(x: Any, width: int) -> Any:
        shortcut = x if x.shape[-1] == width else layers.Conv2D(width, 1)(x)
        x = layers.BatchNormalization(center=False, scale=False)(x)
        x = layers.Conv2D(width, 3, padding="same", activation="swish")(x)
        return layers.Conv2D(width, 3, padding="same")(x) + shortcut

    inputs = keras.Input((128, 128, 3))
    x, skipped = layers.Conv2D(32, 1)(inputs), []
    for width in (32, 64, 96):
        skipped.append(x := residual(x, width))
        x = layers.AveragePooling2D(2)(x)
    x = residual(x, 128)
    for width in (96, 64, 32):
        x = layers.UpSampling2D(interpolation="bilinear")(x)
        x = residual(layers.Concatenate()([x, skipped.pop()]), width)
    return _compiled(inputs, layers.Conv2D(3, 1)(x), "mse", "adamw")


def digit_convnet() -> Any:
    x = inputs = keras.Input((28, 28, 1))
    for filters in (64, 128):
        x = layers.MaxPooling2D()(layers.Conv2D(filters, 3, activation="relu")(x))
    x = layers.GlobalAveragePooling2D()(layers.Conv2D(256, 3, activation="relu")(x))
    return _compiled(inputs, layers.Dense(10, "softmax")(x), SPARSE)


def detector() -> Any:
    base = keras.applications.ResNet50(weights=None, include_top=False, input_shape=(256, 256, 3))
    x = layers.Flatten()(layers.Conv2D(256, 3, strides=2)(base.output))
    x = layers.Dropout(0.5)(layers.Dense(2048, "relu")(x))
    return _compiled(base.input, layers.Reshape((6, 6, 96))(layers.Dense(6 * 6 * 96)(x)), "mse")


def series_convnet() -> Any:
    x = inputs = keras.Input((120, 14))
    for width in (24, 12):
        x = layers.MaxPooling1D()(layers.Conv1D(8, width, activation="relu")(x))
    x = layers.GlobalAveragePooling1D()(layers.Conv1D(8, 6, activation="relu")(x))
    return _compiled(inputs, layers.Dense(1)(x), "mse")


def character_gru() -> Any:
    inputs = keras.Input((100,), dtype="int32")
    x = layers.GRU(256, return_sequences=True)(layers.Embedding(67, 256)(inputs))
    return _compiled(inputs, layers.Dense(67, "softmax")(layers.Dropout(0.1)(x)), SPARSE)


def translator() -> Any:
    source, target = (keras.Input((20,), dtype="int32") for _ in range(2))
    encoded = _attending(layers.Embedding(15000, 256)(source), 8, 2048)
    x = _attending(layers.Embedding(15000, 256)(target), 8, 2048, causal=True)
    x = layers.LayerNormalization()(x + layers.MultiHeadAttention(8, 32)(x, encoded))
    words = layers.Dense(15000, "softmax")(layers.Dropout(0.5)(x))
    return _compiled([source, target], words, SPARSE)


TUNING = (
    Case(dense, 49152),
    Case(convnet, 96),
    Case(small_xception, 24),
    Case(fine_tuned, 96),
    Case(segmentation, 24, (200, 200)),
    Case(stacked_gru, 6144),
    Case(text_lstm, 384),
    Case(text_transformer, 80),
    Case(small_gpt, 24, (256,)),
    Case(denoiser, 32, (128, 128, 3)),
)
HELD_OUT = (
    Case(digit_convnet, 3072),
    Case(detector, 12, (6, 6, 96)),
    Case(series_convnet, 49152),
    Case(character_gru, 1024, (100,)),
    Case(translator, 256, (20,)),
)

"""A function that builds a Keras model. Nightcast gives it the two shapes, and trains what it returns."""

import keras
from keras import layers


def build(input_shape, outputs, filters=16):
    window = keras.Input(input_shape)  # (lookback, features)
    x = layers.Conv1D(filters, 5, padding="causal", activation="relu")(window)
    x = layers.Flatten()(layers.AveragePooling1D(2)(x))
    x = layers.Concatenate()([x, layers.Flatten()(window[:, :, :1])])
    return keras.Model(window, layers.Dense(outputs, kernel_initializer="zeros")(x))

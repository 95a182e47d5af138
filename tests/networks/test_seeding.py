import random

import keras
import numpy as np

from nightcast.models.networks.stored import training_with


def first_weights(draws):
    with training_with(7):
        for _ in range(draws):
            random.random()
        return keras.Sequential([keras.Input((3, 2)), keras.layers.GRU(4)]).get_weights()


def test_what_others_draw_from_the_global_generator_leaves_the_first_weights_alone():
    for alone, disturbed in zip(first_weights(0), first_weights(3), strict=True):
        np.testing.assert_array_equal(alone, disturbed)

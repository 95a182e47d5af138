"""One time step of each recurrent cell, forward and backward.

Tensors are (features, batch), so that a gate is one contiguous block. A step is given
`zx = Wᵀx + b` and `zh = Uᵀh` (plus a GRU's second bias), with gates in Keras's order. Besides the
new state it returns its partial derivatives, which leaves only products and sums for the
backward step. `a_by_b` is ∂a/∂b.
"""

from collections.abc import Callable, Sequence
from typing import Protocol

import tensorflow as tf
from keras import layers

Tensors = Sequence[tf.Tensor]


class Cell(Protocol):
    states: int  # how many tensors the state has; the first is the output, h
    partials: int  # how many tensors `forward` keeps for `backward`
    additive: bool  # the step reads only zx + zh, so that the two have one gradient

    def __init__(self, layer: layers.RNN) -> None: ...

    def forward(self, zx: tf.Tensor, zh: tf.Tensor, state: Tensors) -> tuple[Tensors, Tensors]:
        """The next state, and the partial derivatives that `backward` needs."""

    def backward(self, d_state: Tensors, partials: Tensors) -> tuple[tf.Tensor, tf.Tensor, Tensors]:
        """The gradients of `zx`, of `zh`, and of the previous state by paths other than `zh`."""


class Simple:
    """h' = act(zx + zh)"""

    states, partials, additive = 1, 1, True

    def __init__(self, layer: layers.SimpleRNN) -> None:
        self._act = layer.activation

    def forward(self, zx: tf.Tensor, zh: tf.Tensor, state: Tensors) -> tuple[Tensors, Tensors]:
        h, slope = _with_slope(self._act, zx + zh)
        return [h], [slope]

    def backward(self, d_state: Tensors, partials: Tensors) -> tuple[tf.Tensor, tf.Tensor, Tensors]:
        dz = d_state[0] * partials[0]
        return dz, dz, [tf.zeros_like(dz)]


class Lstm:
    """i, f, g, o = σ, σ, act, σ of (zx + zh);   c' = f c + i g;   h' = o act(c')"""

    states, partials, additive = 2, 6, True

    def __init__(self, layer: layers.LSTM) -> None:
        self._act, self._gate = layer.activation, layer.recurrent_activation

    def forward(self, zx: tf.Tensor, zh: tf.Tensor, state: Tensors) -> tuple[Tensors, Tensors]:
        zi, zf, zg, zo = tf.split(zx + zh, 4)
        i, i_slope = _with_slope(self._gate, zi)
        f, f_slope = _with_slope(self._gate, zf)
        g, g_slope = _with_slope(self._act, zg)
        o, o_slope = _with_slope(self._gate, zo)
        c = f * state[1] + i * g
        a, a_slope = _with_slope(self._act, c)
        return [o * a, c], [g * i_slope, state[1] * f_slope, i * g_slope, a * o_slope, o * a_slope, f]

    def backward(self, d_state: Tensors, partials: Tensors) -> tuple[tf.Tensor, tf.Tensor, Tensors]:
        c_by_zi, c_by_zf, c_by_zg, h_by_zo, h_by_c, f = partials
        dh = d_state[0]
        dc = d_state[1] + dh * h_by_c
        dz = tf.concat([dc * c_by_zi, dc * c_by_zf, dc * c_by_zg, dh * h_by_zo], 0)
        return dz, dz, [tf.zeros_like(dh), dc * f]


class Gru:
    """u, r = σ(zx + zh);   n = act(zxₙ + r zhₙ);   h' = u h + (1 − u) n"""

    states, partials, additive = 1, 5, False

    def __init__(self, layer: layers.GRU) -> None:
        self._act, self._gate = layer.activation, layer.recurrent_activation

    def forward(self, zx: tf.Tensor, zh: tf.Tensor, state: Tensors) -> tuple[Tensors, Tensors]:
        (xu, xr, xn), (hu, hr, hn) = tf.split(zx, 3), tf.split(zh, 3)
        u, u_slope = _with_slope(self._gate, xu + hu)
        r, r_slope = _with_slope(self._gate, xr + hr)
        n, n_slope = _with_slope(self._act, xn + r * hn)
        h = state[0]
        return [u * h + (1 - u) * n], [(h - n) * u_slope, (1 - u) * n_slope, hn * r_slope, r, u]

    def backward(self, d_state: Tensors, partials: Tensors) -> tuple[tf.Tensor, tf.Tensor, Tensors]:
        h_by_zu, h_by_zn, zn_by_zr, r, u = partials
        dh = d_state[0]
        du, dn = dh * h_by_zu, dh * h_by_zn
        dr = dn * zn_by_zr
        return tf.concat([du, dr, dn], 0), tf.concat([du, dr, dn * r], 0), [dh * u]


CELLS: dict[type, type[Cell]] = {layers.SimpleRNN: Simple, layers.LSTM: Lstm, layers.GRU: Gru}


def _with_slope(activation: Callable, z: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """An elementwise function's value and derivative at z."""
    with tf.GradientTape() as tape:
        tape.watch(z)
        value = activation(z)
    return value, tape.gradient(value, z)

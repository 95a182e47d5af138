"""A stock recurrent layer's output and gradients, computed faster from the layer's own variables.

Automatic differentiation would add to the weights' gradients at every time step, in many thin
products. Here the backward scan carries only the state's gradient and keeps each step's dz:

    dh[t-1] = U dzh[t] + ...      dx[t] = W dzx[t]

and the weights' gradients are one large product after it:

    dW = Σ x[t] dzx[t]ᵀ           dU = Σ h[t-1] dzh[t]ᵀ           db = Σ dz[t]

Sequences are (steps, features, batch). The weights are then a product's left operand, which XLA
reads in place; it would repack them at every step as the right one.
"""

from collections.abc import Callable
from typing import Any

import tensorflow as tf
from keras import activations, layers

from nightcast.models.networks.cells import CELLS, Cell, Tensors

_ELEMENTWISE = {
    activations.get(name) for name in ("tanh", "relu", "sigmoid", "elu", "selu", "gelu", "silu", "linear")
}


def covers(layer: layers.Layer) -> bool:
    """Whether `recur` computes the same as this layer."""
    if type(layer) is layers.Bidirectional:
        return layer.merge_mode == "concat" and covers(layer.forward_layer) and covers(layer.backward_layer)
    return (
        type(layer) in CELLS
        and layer.use_bias
        and getattr(layer, "reset_after", True)
        and not (layer.stateful or layer.return_state or layer.dropout or layer.recurrent_dropout)
        and {layer.activation, getattr(layer, "recurrent_activation", layer.activation)} <= _ELEMENTWISE
    )


def recur(layer: layers.Layer, x: tf.Tensor, training: bool) -> tf.Tensor:
    """`layer(x)` for x of static shape (batch, steps, features). Only training keeps what gradients need."""
    if type(layer) is layers.Bidirectional:
        ahead, back = recur(layer.forward_layer, x, training), recur(layer.backward_layer, x, training)
        return tf.concat([ahead, tf.reverse(back, [1]) if layer.return_sequences else back], -1)
    scan = _Scan(CELLS[type(layer)](layer), layer.return_sequences)
    x = tf.transpose(tf.reverse(x, [1]) if layer.go_backwards else x, [1, 2, 0])
    variables = layer.cell.kernel, layer.cell.recurrent_kernel, layer.cell.bias
    weights = [tf.convert_to_tensor(variable) for variable in variables]
    y = tf.custom_gradient(scan.with_gradient)(x, *weights) if training else scan.output(x, *weights)
    return tf.transpose(y, [2, 0, 1] if layer.return_sequences else [1, 0])


class _Scan:
    """A cell run over x, with kernel w, recurrent kernel u and bias b (two rows of it in a GRU)."""

    def __init__(self, cell: Cell, sequences: bool) -> None:
        self._cell, self._sequences = cell, sequences

    def output(self, x: tf.Tensor, w: tf.Tensor, u: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
        last, kept = self._forward(x, w, u, b, keep=int(self._sequences))
        return kept[0] if self._sequences else last

    def with_gradient(self, x: tf.Tensor, w: tf.Tensor, u: tf.Tensor, b: tf.Tensor) -> tuple[tf.Tensor, Any]:
        last, (h, *partials) = self._forward(x, w, u, b, keep=1 + self._cell.partials)

        def gradient(dy: tf.Tensor) -> Tensors:
            dx, *dz = self._backward(dy, w, u, partials)
            previous = tf.concat([tf.zeros_like(h[:1]), h[:-1]], 0) if self._sequences else h
            if self._cell.additive:
                dw, du, db = _weight_gradients(dz[0], x, previous)
                return dx, dw, du, db[0]
            (dw, dbx), (du, dbh) = _weight_gradients(dz[0], x), _weight_gradients(dz[1], previous)
            return dx, dw, du, tf.concat([dbx, dbh], 0)

        return h if self._sequences else last, gradient

    def _forward(
        self, x: tf.Tensor, w: tf.Tensor, u: tf.Tensor, b: tf.Tensor, keep: int
    ) -> tuple[tf.Tensor, Tensors]:
        """The last output, and every step's first `keep` of (h, *partial derivatives).

        h is the step's output if all are wanted, and otherwise the one before it, which is what dU needs.
        """
        wt, ut = tf.transpose(w), tf.transpose(u)
        biases = tf.unstack(tf.reshape(b, [-1, w.shape[1], 1]))

        def step(t: tf.Tensor, state: Tensors) -> tuple[Tensors, Tensors]:
            zx, zh = wt @ tf.gather(x, t) + biases[0], ut @ state[0]
            after, partials = self._cell.forward(zx, sum(biases[1:], zh), state)
            return after, [(after if self._sequences else state)[0], *partials][:keep]

        zero = tf.zeros([u.shape[0], x.shape[2]])
        state, kept = _loop(step, range(x.shape[0]), [zero] * self._cell.states, [u.shape[0]] * keep)
        return state[0], kept

    def _backward(self, dy: tf.Tensor, w: tf.Tensor, u: tf.Tensor, partials: Tensors) -> Tensors:
        """Every step's dx, dzx and, where it differs, dzh."""
        steps, units, batch = partials[0].shape
        heights = [w.shape[0], w.shape[1]] + ([] if self._cell.additive else [w.shape[1]])

        def step(t: tf.Tensor, d_state: Tensors) -> tuple[Tensors, Tensors]:
            if self._sequences:
                d_state = [d_state[0] + tf.gather(dy, t), *d_state[1:]]
            dzx, dzh, d_state = self._cell.backward(d_state, [tf.gather(each, t) for each in partials])
            return [d_state[0] + u @ dzh, *d_state[1:]], [w @ dzx, dzx, dzh][: len(heights)]

        zeros = [tf.zeros([units, batch])] * self._cell.states
        return _loop(step, range(steps)[::-1], zeros if self._sequences else [dy, *zeros[1:]], heights)[1]


def _loop(step: Callable, times: range, state: Tensors, heights: list[int]) -> tuple[Tensors, Tensors]:
    """Run `state, values = step(t, state)`; return the last state and each value stacked by t."""

    def body(done: tf.Tensor, state: Tensors, stacks: list[tf.TensorArray]) -> tuple:
        t = times.start + times.step * done
        state, values = step(t, state)
        return done + 1, state, [stack.write(t, value) for stack, value in zip(stacks, values, strict=True)]

    batch = state[0].shape[1]
    stacks = [tf.TensorArray(tf.float32, len(times), element_shape=(height, batch)) for height in heights]
    _, state, stacks = tf.while_loop(
        lambda done, *_: done < len(times), body, (0, state, stacks), parallel_iterations=1
    )
    return state, [stack.stack() for stack in stacks]


def _weight_gradients(dz: tf.Tensor, *inputs: tf.Tensor) -> Tensors:
    """Σ input[t] dz[t]ᵀ for each input, then Σ dz[t]ᵀ, which is the bias's gradient."""
    steps, _, batch = dz.shape
    left, *rights = (tf.reshape(tf.transpose(each, [1, 0, 2]), [-1, steps * batch]) for each in (dz, *inputs))
    products = [tf.matmul(left, right, transpose_b=True) for right in (*rights, tf.ones_like(left[:1]))]
    # Joined first: XLA would fold a product's own transpose into it, and then run it at half the rate.
    return tf.split(tf.transpose(tf.concat(products, 1)), [each.shape[1] for each in products])

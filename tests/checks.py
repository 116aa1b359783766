"""Comparisons and derivatives that several test files use."""

import collections
import contextlib
import functools
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import tensorflow as tf

from tests.rows.base import random_array
from tf_ops import _variants
from tf_ops._backend import is_portable

ROOT = Path(__file__).resolve().parent.parent

# Half a unit in the last place for half types, which are summed in float32 and rounded once.
_RELATIVE = {"float16": 2**-11, "bfloat16": 2**-8, "float32": 0, "float64": 0}
# The error of a sum, as a share of the largest result.
_OF_LARGEST = {"float16": 4e-6, "bfloat16": 4e-6, "float32": 4e-6, "float64": 1e-14}


def assert_equal(actual, expected, message=""):
    actual, expected = tf.nest.flatten(actual), tf.nest.flatten(expected)
    for got, wanted in zip(actual, expected, strict=True):
        got, wanted = np.asarray(got), np.asarray(wanted)
        if got.dtype.name == "bfloat16":
            got, wanted = got.astype(np.float32), wanted.astype(np.float32)
        np.testing.assert_array_equal(got, wanted, err_msg=message, strict=True)


def assert_close(actual, expected, message="", roundings=0):
    """`roundings` counts how often a half type is rounded before the last time."""
    for got, wanted in zip(tf.nest.flatten(actual), tf.nest.flatten(expected), strict=True):
        got, wanted = np.asarray(got), np.asarray(wanted).astype(np.float64)
        assert got.shape == wanted.shape, message
        name = got.dtype.name
        largest = np.abs(wanted[np.isfinite(wanted)]).max(initial=1)
        np.testing.assert_allclose(
            got.astype(np.float64),
            wanted,
            rtol=_RELATIVE.get(name, 0),
            atol=(_OF_LARGEST.get(name, 0) + roundings * _RELATIVE.get(name, 0)) * largest,
            err_msg=message,
        )


def assert_same(row, actual, expected):
    """For one computation run in two ways. Stock arithmetic between our ops may round otherwise."""
    has_arithmetic = row.composed or row.coordinates or is_portable()
    (assert_close if has_arithmetic else assert_equal)(actual, expected)


def checker(row, case, inputs, whole_gradient=False):
    """A function of a layout that compares the outputs and, for floats, the gradients with the
    reference. The reference, which is the slow part, runs only once."""
    expected, backward = row.reference(*inputs, **case.options)
    xs = [tf.constant(x) for x in inputs]
    # A composed op has at most three levels or passes, and a sum that joins them.
    close = functools.partial(assert_close, roundings=4 * row.composed)
    has_gradient = xs[0].dtype.is_floating and backward is not None
    if has_gradient:
        # Small integers add up exactly even where a gradient is rounded between passes.
        rng, whole = np.random.default_rng(1), row.exact or whole_gradient
        grad = random_array(rng, expected[0].shape, xs[0].dtype, ties=whole)
        expected_gradients = list(backward(grad.astype(np.float64)))

    def check(layout, note=""):
        message = f"{case} in {inputs[0].dtype}, {layout} {note}"
        outputs = row(xs, case.options, layout)
        is_exact = row.exact and not (row.takes_roots and is_portable())
        (assert_equal if is_exact else close)(outputs, expected, message)
        if not has_gradient:
            return
        with tf.GradientTape() as tape:
            tape.watch(xs)
            recorded = row(xs, case.options, layout)
        if is_portable() and row.scatters and "GPU" in outputs[0].device:
            close(recorded, expected, message)
        elif is_portable():  # Where -0 and +0 tie, `tf.maximum` may give either.
            assert_equal(recorded, outputs, message)
        else:
            for got, wanted in zip(recorded, outputs, strict=True):
                assert got.numpy().tobytes() == wanted.numpy().tobytes(), message
        close(tape.gradient(recorded[0], xs, tf.constant(grad)), expected_gradients, message)

    return check


def check_against_reference(row, case, inputs, layout, whole_gradient=False):
    checker(row, case, inputs, whole_gradient)(layout)


@contextlib.contextmanager
def recording_picks():
    """Gives a Counter that, after the block, says how often each variant was picked in it."""
    before, picked = _variants.picks(), collections.Counter()
    yield picked
    picked.update({k: n - before[k] for k, n in _variants.picks().items() if n > before[k]})


def loss_of(row, options=None, layout="channels_last"):
    """A scalar function of the inputs that has derivatives of every order."""
    options = row.small.options if options is None else options
    return lambda *xs: tf.reduce_sum(tf.sin(row(xs, options, layout)[0]))


def gradients_of(function):
    def gradients(*xs):
        with tf.GradientTape() as tape:
            tape.watch(xs)
            y = function(*xs)
        return tape.gradient(y, list(xs), unconnected_gradients="zero")

    return gradients


def penalty_of(function):
    """A scalar function of the gradients of `function`: one order higher."""
    return lambda *xs: tf.add_n([tf.reduce_sum(tf.sin(g)) for g in gradients_of(function)(*xs)])


def assert_slopes(function, inputs):
    """Compares the gradient of a scalar function of float64 tensors with central differences, along
    a random direction in each input. An error in any one element shows in that slope."""
    rng, step = np.random.default_rng(0), 1e-6
    for i, gradient in enumerate(map(np.asarray, gradients_of(function)(*inputs))):
        direction = rng.choice([-1, 1], gradient.shape) * rng.uniform(0.5, 1, gradient.shape)
        above, below = (
            float(function(*inputs[:i], inputs[i] + h * direction, *inputs[i + 1 :]))
            for h in (step, -step)
        )
        largest = np.abs(gradient).max()
        assert largest > 0.01
        slope = (above - below) / (2 * step)
        np.testing.assert_allclose(np.sum(gradient * direction), slope, atol=1e-6 * largest)


def start_python(*arguments, cwd=ROOT, **environment):
    """With the source tree on its path, unless `environment` sets PYTHONPATH."""
    path = os.pathsep.join([str(ROOT), *filter(None, [os.environ.get("PYTHONPATH")])])
    return subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        cwd=cwd,
        env={**os.environ, "PYTHONPATH": path, **environment},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def finish(process):
    """The output of a process that must succeed."""
    try:
        output, _ = process.communicate(timeout=600)
    finally:
        process.kill()
    assert process.returncode == 0, output
    return output


def run_python(*arguments, **options):
    return finish(start_python(*arguments, **options))

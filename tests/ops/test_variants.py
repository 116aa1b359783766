"""Every variant of every kernel, forced on tiny tensors, against the reference.

A variant is named "<job>/<device>/<variant>". No list says which rows of the table use which jobs:
a trial runs once, and the variants that it picks show the jobs, whose other variants are then
forced in turn. If no trial reaches a variant, widen the `draw` of its op's row.
"""

import contextlib
import functools

import numpy as np
import pytest
import tensorflow as tf

from tests.checks import assert_close, checker, recording_picks
from tests.rows.base import FLOATS, LAYOUTS, arrays, pick, random_array
from tests.table import ALL_ROWS, each_of_all_rows, slow
from tf_ops import _variants

# The search for every variant tries each row this many times, at least and at most.
MIN_TRIALS, MAX_TRIALS = 4, 200


def job_of(variant):
    return variant.rpartition("/")[0]


class Trial:
    """One of a row's random cases, in some type and layout."""

    def __init__(self, row, seed):
        rng = np.random.default_rng([seed, *row.name.encode()])
        self.row, self.case, self.layout = row, row.draw(rng), LAYOUTS[seed % 2]
        dtype = pick(rng, pick(rng, [["float32"], FLOATS, row.dtypes]))
        # TF32 multiplies small integers exactly, so the usual tolerance holds for them.
        self.tf32 = row.uses_tf32 and bool(rng.integers(2))
        self.inputs = arrays(self.case, dtype, seed, ties=self.tf32 or rng.integers(2))

    @contextlib.contextmanager
    def forcing(self, variants):
        tf.config.experimental.enable_tensor_float_32_execution(self.tf32)
        try:
            with _variants.forcing(*variants):
                yield
        finally:
            tf.config.experimental.enable_tensor_float_32_execution(False)

    def run(self):
        """Calls every kernel that the op has. Returns the derivative of its gradients in the
        upstream gradient, which kernels of their own compute."""
        xs, rng = [tf.constant(x) for x in self.inputs], np.random.default_rng(0)
        y = self.row(xs, self.case.options, self.layout)[0]
        if not y.dtype.is_floating or self.case.is_mask:
            return []
        grad, *directions = (
            tf.constant(random_array(rng, x.shape, x.dtype, ties=True)) for x in (y, *xs)
        )
        with tf.GradientTape() as tape:
            tape.watch(xs)
            y = self.row(xs, self.case.options, self.layout)[0]
        with tf.GradientTape() as outer:
            outer.watch(grad)
            gradients = tape.gradient(y, xs, grad)
        return [outer.gradient(gradients, grad, directions)]

    @functools.cached_property
    def _check_first_order(self):
        return checker(self.row, self.case, self.inputs, whole_gradient=self.tf32)

    @functools.cached_property
    def _usual_second_order(self):
        with self.forcing([]):
            return self.run()

    def check(self, forced, second_order):
        """The reference has no second order, so there the variants must agree with the usual ones,
        which test_gradients.py compares with finite differences."""
        note = f"of {self.row.name}, forcing {forced}"
        with self.forcing(forced):
            self._check_first_order(self.layout, note)
        # Both sides round each input's term, and then the sum.
        roundings = 2 * len(self.inputs) + 4 * self.row.composed
        assert_close(second_order, self._usual_second_order, f"{self.case} {note}", roundings)

    def explore(self):
        """Runs with the usual variants, then with each variant of the jobs that ran. Yields
        (forced, picked, second order) for each run that picks differently from those before."""
        # Some jobs run only under another's variant, so what was forced on the way stays forced.
        queue, jobs, seen = [[]], set(), []
        for forced in queue:
            with self.forcing(forced), recording_picks() as picked:
                second_order = self.run()
            if picked in seen:
                continue
            seen.append(picked)
            yield forced, picked, second_order
            new_jobs = set(map(job_of, picked)) - jobs
            jobs |= new_jobs
            queue += [[*forced, name] for name in _variants.NAMES if job_of(name) in new_jobs]


@each_of_all_rows
@pytest.mark.parametrize("seeds", [range(4), slow(range(4, 50))], ids=["few", "many"])
@pytest.mark.usefixtures("device")
def test_every_variant_that_can_run_is_right(row, seeds):
    for seed in seeds:
        trial = Trial(row, seed)
        for forced, _, second_order in trial.explore():
            trial.check(forced, second_order)


def test_every_variant_is_reached_and_right(device, pytestconfig):
    names = {name for name in _variants.NAMES if f"/{device.lower()}/" in name}
    imitated = pytestconfig.getoption("--imitate")
    if device == "GPU" and (imitated in ("V100", "T4") or capability() < (8, 0)):
        names = {name for name in names if "/mma" not in name}  # It has no such tensor cores.
    unreached, jobs_of_row = set(names), {row.name: set() for row in ALL_ROWS}
    for seed in range(MAX_TRIALS):
        for row in ALL_ROWS:
            open_jobs = set(map(job_of, unreached))
            # Until some row has run each open job, any row may lead there.
            searching = seed < MIN_TRIALS or open_jobs - set().union(*jobs_of_row.values())
            if not unreached or not (searching or open_jobs & jobs_of_row[row.name]):
                continue
            trial = Trial(row, seed)
            for forced, picked, second_order in trial.explore():
                jobs_of_row[row.name].update(map(job_of, picked))
                if unreached & picked.keys():
                    trial.check(forced, second_order)
                    unreached -= picked.keys()
    assert names and not unreached, f"no row's random cases reach {sorted(unreached)}"


def capability():
    gpu = tf.config.list_physical_devices("GPU")[0]
    return tf.config.experimental.get_device_details(gpu)["compute_capability"]

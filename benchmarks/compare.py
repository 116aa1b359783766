"""Times a workload on each peer, after checking that the peer's result agrees with ours."""

import dataclasses
import fnmatch
import importlib.util
import math
import pkgutil
import sys
from collections.abc import Callable, Collection, Sequence

import numpy as np
import tensorflow as tf

import tf_ops
from benchmarks.floor import Floor
from benchmarks.peer import Function, Peer, release
from benchmarks.results import OURS, Timing
from benchmarks.workloads import Workload

# The package that each needs, and its class.
_PEERS = {
    OURS: ("tensorflow", "tensorflow_peers:Ours"),
    "tf_ops-xla": ("tensorflow", "tensorflow_peers:Ours"),
    "tf_ops-portable": ("tensorflow", "tensorflow_peers:Portable"),
    "tf": ("tensorflow", "tensorflow_peers:Stock"),
    "tf-xla": ("tensorflow", "tensorflow_peers:Stock"),
    "torch": ("torch", "torch_peers:Torch"),
    "torch-nchw": ("torch", "torch_peers:Torch"),
    "torch-bmm": ("torch", "torch_peers:Torch"),
    "sampler": ("spatial_correlation_sampler", "torch_peers:Torch"),
    "torch.compile": ("torch", "torch_peers:Torch"),
    "jax": ("jax", "jax_peers:Jax"),
    "opencv": ("cv2", "array_peers:OpenCV"),
    "scipy": ("scipy", "array_peers:SciPy"),
    "cupy": ("cupy", "array_peers:CuPy"),
}
# Peers break ties differently, which moves a few gradients in a million.
_TOLERANCE = 5e-3
_ROUNDS, _SLOW_SECONDS = 5, 0.15


def installed_peers() -> list[str]:
    return [name for name, (module, _) in _PEERS.items() if importlib.util.find_spec(module)]


def make_peers(names: Collection[str], device: str) -> list[Peer]:
    """Ours comes first, whether it is named or not."""
    return [
        pkgutil.resolve_name(f"benchmarks.{kind}")(name, device)
        for name, (_, kind) in _PEERS.items()
        if name == OURS or name in names
    ]


class Disagreement(Exception):
    pass


@dataclasses.dataclass
class Result:
    seconds: float
    peak_bytes: int | None
    sample: list[np.ndarray]
    retime: Callable[[], float] | None


def _measure(
    peer: Peer,
    w: Workload,
    mode: str,
    function: Function,
    arrays: list[np.ndarray],
    ours: Result | None,
) -> Result:
    def flipped(x: np.ndarray) -> np.ndarray:
        mirror = mode != "grad-grad" and peer.mirrored(w)
        return np.ascontiguousarray(np.flip(x, w.spatial_axes)) if mirror else x

    step, arrays = mode == "step", [flipped(x) for x in arrays]
    run = peer.prepare(function, step, arrays, 1)
    results = run()[: len(arrays) if step else 1]
    # The last image of each result, and all of a filter's gradient.
    sample = [flipped(peer.to_numpy(x[-1:] if len(x.shape) > 3 else x)) for x in results]
    del results
    for got, expected in zip(sample, ours.sample if ours else sample, strict=True):
        got, expected = got.astype(np.float64), expected.astype(np.float64)
        error = np.linalg.norm(got - expected) / np.linalg.norm(expected)
        if not error <= _TOLERANCE:
            raise Disagreement(f"its result differs from ours by {error:.2g}")
    peak = peer.peak_bytes(run)
    if peer.device == "CPU":
        return Result(peer.cpu_seconds(run), peak, sample, lambda: peer.cpu_seconds(run))
    _, copies, seconds = peer.with_enough_copies(
        run, lambda copies: peer.prepare(function, step, arrays, copies)
    )
    return Result(seconds / copies, peak, sample, None)


def _compare(
    peers: list[Peer],
    w: Workload,
    mode: str,
    arrays: list[np.ndarray],
    floor: Floor,
    skip: Sequence[str],
) -> Timing:
    results: dict[str, Result] = {}
    left_out = {}
    for peer in peers:
        if not peer.takes_part(w, mode):
            continue
        function = peer.grad_grad(w) if mode == "grad-grad" else peer.function(w)
        if function is None:
            continue
        if any(fnmatch.fnmatch(f"{peer.name}:{w.name}:{mode}", pattern) for pattern in skip):
            left_out[peer.name] = "it was skipped"
            continue
        try:
            results[peer.name] = _measure(peer, w, mode, function, arrays, results.get(OURS))
        # PyTorch and JAX raise a RuntimeError when they run out of memory, and CuPy its own kind.
        except (tf.errors.OpError, RuntimeError, MemoryError, Disagreement) as error:
            if peer.name in (OURS, f"{OURS}-xla"):
                raise
            left_out[peer.name] = (
                str(error) if isinstance(error, Disagreement) else type(error).__name__
            )
            print(f"{w.name}, {mode}: {peer.name} failed: {error!s:.200}", file=sys.stderr)
    # A CPU's speed drifts with its neighbours' load, so the peers take turns.
    for _ in range(_ROUNDS - 1):
        for name, result in results.items():
            if result.retime and (result.seconds < _SLOW_SECONDS or name in (OURS, f"{OURS}-xla")):
                result.seconds = min(result.seconds, result.retime())
    return {
        "workload": w.name,
        "op": w.op,
        "mode": mode,
        "seconds": {name: result.seconds for name, result in results.items()},
        "floor": floor.seconds(w, mode),
        "peak_bytes": {name: r.peak_bytes for name, r in results.items() if r.peak_bytes},
        "left_out": left_out,
    }


def arrays_by_mode(w: Workload) -> dict[str, list[np.ndarray]]:
    inputs = w.inputs()
    jobs = {"forward": inputs}
    if w.has_step:
        jobs["step"] = [*inputs, w.upstream()]
    if w.op == "max_pool" and w.rank == 3 and not w.channels_first:
        pooled = tf_ops.max_pool(inputs[0], w.window, w.stride, "SAME").numpy()
        jobs["grad-grad"] = [inputs[0], pooled, -inputs[0]]
    return jobs


def _composed_elements(w: Workload) -> int:
    """In all the shifted slices that a peer without the op has to make."""
    slices = {"correlation": len(w.offsets), "dilation": w.window**w.rank}.get(w.op, 0)
    return int(slices * math.prod(w.shape))


def time_suite(
    suite: list[Workload], peers: list[Peer], floor: Floor, skip: Sequence[str] = ()
) -> list[Timing]:
    """`skip` has patterns for the "peer:workload:mode" to leave out."""
    timings: dict[str, list[Timing]] = {w.name: [] for w in suite}
    # TensorFlow and JAX never give memory back. So PyTorch's largest workloads go before theirs,
    # and the compositions, which can take all of it, go last.
    for w in sorted(suite, key=lambda w: (not w.torch_alone, _composed_elements(w))):
        print(f"Timing {w.name}", file=sys.stderr, flush=True)
        for mode, arrays in arrays_by_mode(w).items():
            timings[w.name].append(_compare(peers, w, mode, arrays, floor, skip))
        release()
    return [timing for modes in timings.values() for timing in modes]

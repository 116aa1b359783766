"""Times each workload beside its peers and the hardware's floor, and prints Markdown tables."""

import argparse
import dataclasses
import fnmatch
import importlib.util
import math
import os
import pkgutil
import statistics
import sys
from collections.abc import Callable
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
# Stock TensorFlow at its best: it turns oneDNN on by itself only for some processors.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
# Three frameworks share the GPU's memory.
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

import numpy as np
import tensorflow as tf

import tf_ops
from benchmarks import overhead, scaling, workloads
from benchmarks.floor import Floor
from benchmarks.peer import Function, Peer
from benchmarks.workloads import Workload

OURS = "tf_ops"
# The package that each needs, and its class.
PEERS = {
    OURS: ("tensorflow", "tensorflow_peers:Ours"),
    "tf_ops-xla": ("tensorflow", "tensorflow_peers:Ours"),
    "tf": ("tensorflow", "tensorflow_peers:Stock"),
    "tf-xla": ("tensorflow", "tensorflow_peers:Stock"),
    "torch": ("torch", "torch_peers:Torch"),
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
_ROUNDS, _SLOW_SECONDS = 9, 0.15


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
            raise Disagreement(f"its result differs from that of {OURS} by {error:.2g}")
    peak = peer.peak_bytes(run)
    if peer.device == "CPU":
        return Result(peer.cpu_seconds(run), peak, sample, lambda: peer.cpu_seconds(run))
    seconds = peer.gpu_seconds(run, lambda copies: peer.prepare(function, step, arrays, copies))
    return Result(seconds, peak, sample, None)


def _compare(
    peers: list[Peer], w: Workload, mode: str, arrays: list[np.ndarray]
) -> dict[str, Result]:
    results: dict[str, Result] = {}
    for peer in peers:
        if mode == "grad-grad":
            function = peer.grad_grad(w) if hasattr(peer, "grad_grad") else None
        else:
            function = peer.function(w) if mode == "forward" or peer.differentiates else None
        try:
            if function is not None:
                results[peer.name] = _measure(peer, w, mode, function, arrays, results.get(OURS))
        except (tf.errors.OpError, Disagreement) as error:
            if peer.name.startswith(OURS):
                raise
            print(f"{w.name}, {mode}: {peer.name} failed: {error!s:.200}", file=sys.stderr)
    # A CPU's speed drifts with its neighbours' load, so the peers take turns.
    for _ in range(_ROUNDS - 1):
        for name, result in results.items():
            if result.retime and (result.seconds < _SLOW_SECONDS or name.startswith(OURS)):
                result.seconds = min(result.seconds, result.retime())
    return results


def _jobs(w: Workload) -> dict[str, list[np.ndarray]]:
    inputs, upstream = w.inputs(), w.upstream()
    jobs = {"forward": inputs}
    # The all-pairs volume takes minutes to differentiate on a CPU; it is a forward workload.
    if w.dtype != "uint8" and not w.lookups:
        jobs["step"] = [*inputs, upstream]
    if w.op == "max_pool" and w.rank == 3 and not w.channels_first:
        pooled = tf_ops.max_pool(inputs[0], w.window, w.stride, "SAME").numpy()
        jobs["grad-grad"] = [inputs[0], pooled, -inputs[0]]
    return jobs


def _milliseconds(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f"{seconds * 1e3:.3g}" if seconds < 0.1 else f"{seconds * 1e3:,.0f}"


def _row(*cells: object) -> str:
    return f"| {' | '.join(map(str, cells))} |"


def _header(*cells: str) -> str:
    return f"\n{_row(*cells)}\n|---|---|{'--:|' * (len(cells) - 2)}"


def _arguments() -> argparse.Namespace:
    installed = [name for name, (module, _) in PEERS.items() if importlib.util.find_spec(module)]
    gpu = tf.config.list_physical_devices("GPU") and tf_ops.build_info()["cuda"]
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="such as 'corr_*' or overhead")
    parser.add_argument(
        "--device", type=str.upper, choices=["CPU", "GPU"], default="GPU" if gpu else "CPU"
    )
    parser.add_argument("--peers", nargs="*", choices=installed, default=installed)
    parser.add_argument(
        "--precision",
        choices=["float16", "bfloat16", "tf32"],
        help="times tf_ops alone, beside the memory floor",
    )
    parser.add_argument(
        "--scaling", action="store_true", help="reports growth and memory instead of times"
    )
    parser.add_argument("--file", type=Path, default=Path(__file__).with_name("workloads.toml"))
    return parser.parse_args()


def main() -> None:
    options = _arguments()

    def chosen(name: str) -> bool:
        return any(fnmatch.fnmatch(name, pattern) for pattern in options.patterns)

    suite = [w for w in workloads.load(options.device, options.file) if chosen(w.name)]
    if not suite and not chosen("overhead"):
        sys.exit(f"no workload in {options.file} matches {options.patterns}")
    tf.config.experimental.enable_tensor_float_32_execution(options.precision == "tf32")
    if options.precision:
        dtype = options.precision.replace("tf32", "float32")
        suite = [dataclasses.replace(w, dtype=dtype) for w in suite if w.dtype == "float32"]
    if options.scaling:
        return scaling.report(suite, options.device)
    floor = Floor.measure(options.device)
    if options.precision:
        options.peers = [name for name in options.peers if name.startswith(OURS)]
        floor.flops = math.inf
    peers = [
        pkgutil.resolve_name(f"benchmarks.{kind}")(name, options.device)
        for name, (_, kind) in PEERS.items()
        if name == OURS or name in options.peers
    ]
    if suite:
        _report(suite, peers, floor)
    if chosen("overhead"):
        overhead.report(options.device)


def _report(suite: list[Workload], peers: list[Peer], floor: Floor) -> None:
    names = [peer.name for peer in peers]
    print(f"{peers[0].device}, {tf_ops.build_info()}")
    print(
        f"Copy {floor.bytes_per_second / 1e9:,.0f} GB/s, product {floor.flops / 1e9:,.0f} GFLOP/s"
    )
    print(_header("Time, ms", "", *names, "floor"))
    memory = [_header("Peak memory, MiB", "", *names)]
    ratios: dict[str, dict[str, list[float]]] = {"forward": {}, "step": {}}
    for w in suite:
        for mode, arrays in _jobs(w).items():
            results = _compare(peers, w, mode, arrays)
            times = {name: r.seconds for name, r in results.items()} | {
                "floor": floor.seconds(w, mode)
            }
            cells = [_milliseconds(times.get(n)) for n in [*names, "floor"]]
            print(_row(w.name, mode, *cells), flush=True)
            peaks = [results[n].peak_bytes if n in results else None for n in names]
            memory.append(_row(w.name, mode, *(f"{p / 2**20:,.0f}" if p else "" for p in peaks)))
            for name, seconds in times.items():
                ratios.get(mode, {}).setdefault(name, []).append(seconds / times[OURS])
    print("\n".join(memory))
    print(_header(f"Time over that of {OURS}", "", "geometric mean", "least", "most"))
    for mode, by_peer in ratios.items():
        for name, values in list(by_peer.items())[1:]:
            figures = (statistics.geometric_mean(values), min(values), max(values))
            print(_row(name, mode, *(f"{figure:.2f}" for figure in figures)))


if __name__ == "__main__":
    main()

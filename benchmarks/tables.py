"""Results as Markdown, for the terminal and for the manual."""

import statistics
from collections.abc import Iterable, Mapping, Sequence

from benchmarks.results import (
    OURS,
    ModelTiming,
    Overhead,
    Results,
    Scaling,
    Timing,
    VariantGain,
    fastest_peer,
)

# The first word that an op's name contains gives its group.
_GROUPS = {
    "lookup": "Warp and lookup",
    "warp": "Warp and lookup",
    "sample": "Sampling",
    "resize": "Resizing",
    "deform": "Deformable ops and RoIAlign",
    "roi": "Deformable ops and RoIAlign",
    "correlation": "Correlation",
    "dilation": "Morphology",
    "distance": "Distances and labels",
    "label": "Distances and labels",
    "median": "Medians",
    "": "Pooling and padding",
}
# A share of a smaller gap between stock and free ops would be mostly noise.
_LEAST_GAP = 0.03


def table(header: Sequence[str], rows: Iterable[Sequence[str]], labels: int = 1) -> str:
    """The first `labels` columns are text, and the rest numbers."""
    rule = "|" + "---|" * labels + "--:|" * (len(header) - labels)
    first, *others = (f"| {' | '.join(cells)} |" for cells in [header, *rows])
    return "\n".join([first, rule, *others])


def milliseconds(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f"{seconds * 1e3:.3g}" if seconds < 0.1 else f"{seconds * 1e3:,.0f}"


def mebibytes(count: int | None) -> str:
    return "" if count is None else f"{count / 2**20:,.0f}"


def _mean(ratios: Sequence[float]) -> str:
    return f"{statistics.geometric_mean(ratios):.1f}" if ratios else ""


def _times_the_floor(timing: Timing) -> float:
    return timing["seconds"][OURS] / timing["floor"]


def machine(results: Results) -> str:
    build, versions = results["build"], results["versions"]
    kernels = f"CUDA {build['cuda']['version']}" if results["device"] == "GPU" else build["simd"]
    return (
        f"{results['hardware']}, {kernels}. "
        f"Copy {results['bytes_per_second'] / 1e9:,.0f} GB/s, "
        f"product {results['flops'] / 1e9:,.0f} GFLOP/s.\n"
        f"{', '.join(f'{name} {version}' for name, version in versions.items())}."
    )


def times(timings: Sequence[Timing]) -> str:
    """Each peer's time and the floor, and the peak memory of ours and of PyTorch."""
    names = list(dict.fromkeys(name for timing in timings for name in timing["seconds"]))
    weighed = [name for name in (OURS, "torch") if any(name in t["peak_bytes"] for t in timings)]
    rows = (
        [
            t["workload"],
            t["mode"],
            *(milliseconds(t["seconds"].get(name)) for name in names),
            milliseconds(t["floor"]),
            *(mebibytes(t["peak_bytes"].get(name)) for name in weighed),
        ]
        for t in timings
    )
    return table(["Time, ms", "", *names, "floor", *(f"{n}, MiB" for n in weighed)], rows, 2)


def means(timings: Sequence[Timing]) -> str:
    groups: dict[str, list[Timing]] = {}
    for timing in timings:
        word = next(word for word in _GROUPS if word in timing["op"])
        groups.setdefault(_GROUPS[word], []).append(timing)
    rows = []
    for group, members in groups.items():
        modes = [[t for t in members if t["mode"] == mode] for mode in ("forward", "step")]
        leads = [
            [peer[1] / t["seconds"][OURS] for t in some if (peer := fastest_peer(t))]
            for some in modes
        ]
        gaps = [[_times_the_floor(t) for t in some] for some in modes]
        rows.append([group, *map(_mean, leads + gaps)])
    header = ["Fastest peer over tf_ops: forward", "step", "tf_ops over the floor: forward", "step"]
    return table(["Geometric means", *header], rows)


def losses(timings: Sequence[Timing]) -> str:
    """Wherever a peer is faster than we are in a plain graph."""
    rows = []
    for t in timings:
        peer, ours = fastest_peer(t), t["seconds"][OURS]
        if peer and peer[1] < ours:
            times = map(milliseconds, (peer[1], ours))
            rows.append([t["workload"], t["mode"], peer[0], *times, f"{ours / peer[1]:.2f}"])
    header = ["Where a peer is faster", "", "Peer", "Its ms", "tf_ops", "Ratio"]
    return table(header, rows, 3) if rows else "No peer is faster on any workload."


def left_out(timings: Sequence[Timing]) -> str:
    rows = [[t["workload"], t["mode"], *item] for t in timings for item in t["left_out"].items()]
    return table(["Left out", "", "Peer", "Because"], rows, 4) if rows else ""


def precisions(by_precision: dict[str, list[Timing]]) -> str:
    header = [cell for precision in by_precision for cell in (precision, "XLA", "floor")]
    rows = []
    for same_job in zip(*by_precision.values(), strict=True):
        seconds = [
            time
            for t in same_job
            for time in (t["seconds"][OURS], t["seconds"].get(f"{OURS}-xla"), t["floor"])
        ]
        rows.append([same_job[0]["workload"], same_job[0]["mode"], *map(milliseconds, seconds)])
    return table(["Time, ms", "", *header], rows, 2)


def over_the_floor(timings: Sequence[Timing]) -> str:
    """A row for each workload, with its forward pass and its step, and a last one of means."""
    rows: dict[str, list[str]] = {}
    for t in timings:
        if t["mode"] != "grad-grad":
            cells = [milliseconds(t["seconds"][OURS]), f"{_times_the_floor(t):.1f}"]
            rows.setdefault(t["workload"], []).extend(cells)
    for mode in ("forward", "step"):
        ratios = [_times_the_floor(t) for t in timings if t["mode"] == mode]
        rows.setdefault("Geometric mean", []).extend(["", _mean(ratios)])
    header = ["Shape", "Forward, ms", "Over the floor", "Step, ms", "Over the floor"]
    return table(header, ([name, *cells, "", ""][:5] for name, cells in rows.items()))


def variants(gains: Sequence[VariantGain]) -> str:
    rows = []
    for name in sorted({gain["variant"] for gain in gains}):
        own = sorted((g for g in gains if g["variant"] == name), key=lambda g: g["gain"])
        ratios = [g["gain"] for g in own]
        figures = (ratios[0], statistics.geometric_mean(ratios), ratios[-1])
        best = f"{own[-1]['workload']}, {own[-1]['mode']}"
        rows.append([f"`{name}`", best, str(len(own)), *(f"{figure:.2f}" for figure in figures)])
    header = ["Variant", "Gains most on", "Jobs", "Least gain", "Geometric mean", "Most"]
    return table(header, rows, 2)


def _share_of_gap(by_kit: Mapping[str, float]) -> str:
    gap = by_kit["stock"] - by_kit["free"]
    is_measurable = gap > _LEAST_GAP * by_kit["stock"]
    return f"{(by_kit['stock'] - by_kit[OURS]) / gap:.0%}" if is_measurable else "no gap"


def models(timings: Sequence[ModelTiming]) -> str:
    """Each kit's time and memory, and how much of the gap between stock and free we close."""
    kits = [OURS, "stock", "free"]
    rows = (
        [
            t["model"],
            t["dtype"],
            *(milliseconds(t["seconds"][kit]) for kit in kits),
            _share_of_gap(t["seconds"]),
            *(mebibytes(t["peak_bytes"][kit]) for kit in kits),
            _share_of_gap(t["peak_bytes"]),
        ]
        for t in timings
    )
    header = [f"{OURS}, ms", *kits[1:], "Gap closed", f"{OURS}, MiB", *kits[1:], "Gap closed"]
    return table(["Whole models", "", *header], rows, 2)


def overhead(calls: Sequence[Overhead]) -> str:
    rows = (
        [
            c["call"],
            *(f"{seconds * 1e6:.1f}" for seconds in (c["seconds"], c["stock_seconds"])),
            f"{c['seconds'] / c['stock_seconds']:.2f}",
        ]
        for c in calls
    )
    return table(["Eager call, µs", OURS, "tf", "Ratio"], rows)


def scaling(steps: Sequence[Scaling]) -> str:
    rows = (
        [
            s["workload"],
            f"{s['growth']:.1f}",
            f"{s['peak_over_tensors']:.2f}" if s["peak_over_tensors"] else "",
            f"{s['kept_bytes'] / 2**20:.1f}",
        ]
        for s in steps
    )
    return table(["Step", "Time for 10 times the rows", "Peak over tensors", "MiB kept"], rows)

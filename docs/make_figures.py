"""Makes the chart, and the tables in performance.md and the README, from benchmarks/results.

`make docs` runs this. A page's generated part lies between two comments that name it.
"""

import re
from pathlib import Path

from benchmarks import results, tables
from benchmarks.results import OURS, Results, Timing, fastest_peer

ROOT = Path(__file__).resolve().parent.parent
_MODELS = {
    "model_pwc": "PWC-Net",
    "model_raft": "RAFT",
    "model_raft_inference": "RAFT's inference",
    "model_voxelmorph": "VoxelMorph, 3-D",
    "model_detr_encoder": "Deformable DETR's encoder",
}
_HEADLINES = {
    "corr_pwc_fine": "PWC-Net's cost volume",
    "sample_volume": "`grid_sample` of a volume",
    "attention_encoder": "Deformable attention",
    "dilate_3x3": "Dilation by a learned 3 × 3 filter",  # noqa: RUF001
    "flat_box_31": "Dilation by a flat 31 × 31 box",  # noqa: RUF001
    "max_resnet": "ResNet's max pooling",
    "pad_reflect": "Reflection padding",
}


def _title(run: Results) -> str:
    """The card's model, such as H100, or just CPU."""
    return "CPU" if run["device"] == "CPU" else run["hardware"].removeprefix("NVIDIA ").split()[0]


def _steps(run: Results) -> dict[str, tuple[Timing, float]]:
    """Each training step that has a peer, with the fastest peer's seconds."""
    steps = (t for t in run["workloads"] if t["mode"] == "step")
    return {t["workload"]: (t, peer[1]) for t in steps if (peer := fastest_peer(t))}


def _whole_models(runs: list[Results]) -> str:
    rows = (
        [
            _MODELS[t["model"]],
            f"{_title(run)}, {t['dtype']}",
            *(tables.milliseconds(t["seconds"][kit]) for kit in (OURS, "stock")),
            *(tables.mebibytes(t["peak_bytes"][kit]) for kit in (OURS, "stock")),
        ]
        for run in runs
        for t in run.get("models", [])
    )
    header = [
        "Whole model, under XLA",
        "On",
        f"{OURS}, ms",
        "stock ops",
        f"{OURS}, MiB",
        "stock ops",
    ]
    return tables.table(header, rows, 2)


def _single_ops(runs: list[Results]) -> str:
    header = [cell for run in runs for cell in (f"{_title(run)}: {OURS}", "fastest peer")]
    rows = []
    for workload, label in _HEADLINES.items():
        steps = [_steps(run)[workload] for run in runs]
        seconds = [time for timing, peer in steps for time in (timing["seconds"][OURS], peer)]
        rows.append([label, *map(tables.milliseconds, seconds)])
    return tables.table(["One op, ms", *header], rows)


def _machine(run: Results) -> str:
    timings = run["workloads"]
    parts = [f"## {_title(run)}", tables.machine(run), tables.times(timings), tables.means(timings)]
    parts += [tables.losses(timings), tables.left_out(timings)]
    if "models" in run:
        parts += ["### Whole models", tables.models(run["models"])]
    if "precisions" in run:
        parts += ["### Correlation on tensor cores", tables.precisions(run["precisions"])]
    parts += ["### Nearby shapes", tables.over_the_floor(run["nearby"])]
    parts += ["### What the variants gain", tables.variants(run["variants"])]
    parts += ["### Small tensors", tables.overhead(run["overhead"])]
    if "scaling" in run:
        parts += ["### Growth and memory", tables.scaling(run["scaling"])]
    return "\n\n".join(filter(None, parts))


def pages() -> dict[Path, str]:
    """Each page as it should be."""
    runs = list(results.load_all().values())
    generated = {
        ROOT / "README.md": f"{_whole_models(runs)}\n\n{_single_ops(runs)}",
        ROOT / "docs/performance.md": "\n\n".join(map(_machine, runs)),
    }
    texts = {}
    for path, figures in generated.items():
        before, _, after = re.split(r"<!-- (?:end of )?figures -->", path.read_text())
        texts[path] = f"{before}<!-- figures -->\n\n{figures}\n\n<!-- end of figures -->{after}"
    return texts


def draw_chart(path: Path) -> None:
    import matplotlib.pyplot as plt

    runs = list(results.load_all().values())
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "tf_ops", "font.size": 9})
    figure, panels = plt.subplots(
        1, len(runs), figsize=(10, 5.5), layout="constrained", squeeze=False
    )
    for panel, run in zip(panels[0], runs, strict=True):
        names, steps = zip(*sorted(_steps(run).items()), strict=True)
        series = [
            ("fastest peer", "o", "tab:orange", [peer for _, peer in steps]),
            (OURS, "o", "tab:blue", [timing["seconds"][OURS] for timing, _ in steps]),
            ("floor", "|", "k", [timing["floor"] for timing, _ in steps]),
        ]
        for label, marker, colour, seconds in series:
            panel.semilogx([1e3 * s for s in seconds], names, marker, color=colour, label=label)
        panel.set(title=_title(run), xlabel="Forward and backward, ms")
        panel.xaxis.set_major_formatter("{x:g}")
        panel.invert_yaxis()
        panel.grid(alpha=0.3)
    panels[0, 0].legend()
    figure.savefig(path, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    for page, text in pages().items():
        page.write_text(text)
    draw_chart(ROOT / "docs/speed.svg")

"""Compiles with Ninja against the installed TensorFlow: `python -m cc.build`.

CUDA is used where `nvcc` is on PATH. TF_OPS_CUDA_ARCHS, such as "80 90", chooses the compute
capabilities; set but empty, it builds for the CPU alone.
"""

import argparse
import json
import os
import runpy
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import ninja

from cc import installed

ROOT = Path(__file__).resolve().parent.parent
FLAGS: dict[str, Any] = runpy.run_path(str(ROOT / "cc/flags.bzl"))
LIBRARY = "libtf_ops.so"
STAMP = "build_info.json"
_SANITIZERS = "-fsanitize=address,undefined"


def _command(*words: object) -> str:
    return str(ninja.escape(shlex.join(map(str, words))))


def _cuda_archs(tensorflow: installed.TensorFlow) -> list[str]:
    if not shutil.which("nvcc") or tensorflow.distribution.endswith("cpu"):
        return []
    archs = os.environ.get("TF_OPS_CUDA_ARCHS", " ".join(FLAGS["CUDA_ARCHS"])).split()
    if not all(arch.isdecimal() for arch in archs):
        sys.exit(f'TF_OPS_CUDA_ARCHS must list numbers such as "80 90", got {archs}')
    return sorted(archs, key=int)


class Builder:
    def __init__(self) -> None:
        tensorflow = installed.users() or installed.own()
        if tensorflow is None:
            sys.exit("tf_ops is built against TensorFlow, which is not installed")
        self.tensorflow = tensorflow
        self.archs = _cuda_archs(tensorflow)
        self.cxx = shlex.split(os.environ.get("CXX", "g++"))

    def plugin(self, package: Path) -> None:
        """Puts the library and its stamp into `package`."""
        libraries = [f"-L{self.tensorflow.folder}", *(f"-l:{n}" for n in FLAGS["TF_LIBRARIES"])]
        link = ["-shared", *FLAGS["LINK_FLAGS"], *libraries]
        library = self._make("plugin", LIBRARY, FLAGS["BINDING_SOURCES"], link)
        cuda = None
        if self.archs:
            release = subprocess.check_output(["nvcc", "--version"], text=True).split("release ")[1]
            cuda = {
                "version": release.split(",")[0],
                "architectures": [f"sm_{arch}" for arch in self.archs],
            }
        package.mkdir(parents=True, exist_ok=True)
        # A new file, because running programs have the old one mapped.
        (package / LIBRARY).unlink(missing_ok=True)
        shutil.copy(library, package)
        (package / STAMP).write_text(
            json.dumps({"tensorflow": self.tensorflow.version, "cuda": cuda})
        )

    def check(self) -> None:
        """build/plugin/check: the plugin's own kernels, driven over random geometries."""
        self._make("plugin", "check", ["cc/sanitize/*.cc", "cc/sanitize/*.cu"], [])

    def sanitized_check(self, quick: bool = False) -> None:
        """build/sanitize/check: the same for the CPU, under AddressSanitizer and UBSan.

        A quick build has only this CPU's best instruction set, and does not inline the checks.
        """
        self.archs = []
        flags = ["-Og", "-g1", "-w", _SANITIZERS, "-fno-sanitize-recover=all"]
        if quick:
            flags += ["-march=native", "-DHWY_COMPILE_ONLY_STATIC"]
            flags += ["--param=asan-instrumentation-with-call-threshold=0"]
        self._make("sanitize", "check", ["cc/sanitize/*.cc"], [_SANITIZERS], flags)

    def _compilers(self, more: Sequence[str]) -> dict[str, str]:
        highway = self.tensorflow.highway() or (installed.own() or self.tensorflow).highway()
        if highway is None:
            sys.exit(
                f"TensorFlow {self.tensorflow.version} lacks Highway's headers. `pip install .` "
                "fetches them, unless it is given --no-build-isolation."
            )
        folders = [self.tensorflow.folder / "include" / name for name in FLAGS["TF_INCLUDES"]]
        common = [f"-I{ROOT}", *(["-DTF_OPS_CUDA"] if self.archs else [])]
        cxx = [f"-D{name}" for name in FLAGS["TF_DEFINES"]]
        cxx += [f"-isystem{folder}" for folder in (*folders, highway)]
        targets = [f"-gencode=arch=compute_{arch},code=sm_{arch}" for arch in self.archs]
        targets += [f"-gencode=arch=compute_{a},code=compute_{a}" for a in self.archs[-1:]]
        cuda = [*FLAGS["CUDA_FLAGS"], *shlex.split(os.environ.get("CUDAFLAGS", ""))]
        return {
            "cc": _command(*self.cxx, *FLAGS["CXX_FLAGS"], *cxx, *common, *more),
            "cu": _command("nvcc", *cuda, *targets, *common),
        }

    def _make(
        self, name: str, target: str, patterns: list[str], link: list[str], more: Sequence[str] = ()
    ) -> Path:
        """Links the kernels and the sources that match `patterns` into build/`name`/`target`."""
        patterns = [*patterns, *FLAGS["CPU_SOURCES"], *FLAGS["CUDA_SOURCES"]]
        sources = [path for pattern in patterns for path in sorted(ROOT.glob(pattern))]
        sources = [path for path in sources if self.archs or path.suffix != ".cu"]
        objects = [f"{self.tensorflow.version}/{path.relative_to(ROOT)}.o" for path in sources]
        folder = ROOT / "build" / name
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / "build.ninja").open("w") as file:
            out = ninja.Writer(file, width=sys.maxsize)
            for rule, compiler in self._compilers(more).items():
                command = f"{compiler} -MD -MF $out.d -c $in -o $out"
                out.rule(rule, command, description="$out", depfile="$out.d", deps="gcc")
            # nvcc links its runtime statically, so the library loads where there is no CUDA.
            linker = _command(*(["nvcc", "--no-device-link"] if self.archs else self.cxx))
            out.rule("link", f"{linker} $in {_command(*link)} -o $out", description="$out")
            for source, made in zip(sources, objects, strict=True):
                out.build(made, source.suffix[1:], str(source))
            out.build(target, "link", objects)
        jobs = f"-j{len(os.sched_getaffinity(0))}"
        if subprocess.run([Path(ninja.BIN_DIR, "ninja"), "-C", folder, jobs]).returncode:
            sys.exit("tf_ops: the build failed")
        return folder / target


def main() -> None:
    targets: dict[str, Callable[[Builder], None]] = {
        "plugin": lambda builder: builder.plugin(ROOT / "tf_ops"),
        "check": Builder.check,
        "sanitized-check": Builder.sanitized_check,
        "quick-sanitized-check": lambda builder: builder.sanitized_check(quick=True),
    }
    parser = argparse.ArgumentParser("python -m cc.build", description=__doc__)
    parser.add_argument("target", nargs="?", choices=targets, default="plugin")
    targets[parser.parse_args().target](Builder())


if __name__ == "__main__":
    main()

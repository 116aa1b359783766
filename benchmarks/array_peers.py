"""OpenCV, SciPy and CuPy: morphology, one image at a time, with no gradients."""

import importlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from benchmarks.peer import Function, Peer, Run
from benchmarks.workloads import Workload


class _Arrays(Peer):
    differentiates = False

    def place(self, array: np.ndarray) -> Any:
        return array

    def prepare(self, function: Function, step: bool, arrays: list[np.ndarray], copies: int) -> Run:
        sets = [[self.place(array) for array in arrays] for _ in range(copies)]
        return lambda: [[function(*xs)] for xs in sets].pop()

    def wait(self, results: Sequence[Any]) -> None:
        pass


class OpenCV(_Arrays):
    def function(self, w: Workload) -> Function | None:
        if not w.footprint or w.rank != 2 or w.channels_first or w.shape[-1] > 4:
            return None
        if self.device == "GPU" or w.dtype == "float16":
            return None
        import cv2

        element = (w.disk | (w.footprint == "box")).astype(np.uint8)
        out = np.empty(w.shape, w.dtype)

        def function(x: np.ndarray) -> np.ndarray:
            for image, result in zip(x, out, strict=True):
                cv2.dilate(image, element, result)
            return out

        return function


class SciPy(_Arrays):
    runs_on, module = "CPU", "scipy.ndimage"

    def function(self, w: Workload) -> Function | None:
        if "dilation" not in w.op or self.device != self.runs_on or w.channels_first:
            return None
        if w.dtype == "float16":
            return None
        dilation = importlib.import_module(self.module).grey_dilation
        outside = dict(mode="constant", cval=0 if w.dtype == "uint8" else np.finfo(w.dtype).min)
        if w.footprint == "box":
            return lambda x: dilation(x, size=(1, *[w.window] * w.rank, 1), **outside)
        if w.footprint:
            disk = self.place(w.disk[None, ..., None])
            return lambda x: dilation(x, footprint=disk, **outside)

        box = self.place(np.ones([1, w.window, w.window], bool))

        def by_channel(x: Any, heights: Any) -> Any:
            out = x.copy()
            for c in range(x.shape[-1]):
                structure = heights[None, ::-1, ::-1, c]
                out[..., c] = dilation(x[..., c], footprint=box, structure=structure, **outside)
            return out

        return by_channel


class CuPy(SciPy):
    runs_on, module = "GPU", "cupyx.scipy.ndimage"

    def place(self, array: np.ndarray) -> Any:
        return importlib.import_module("cupy").asarray(array)

    def wait(self, results: Sequence[Any]) -> None:
        results[0].device.synchronize()

    def to_numpy(self, result: Any) -> np.ndarray:
        return np.asarray(result.get())

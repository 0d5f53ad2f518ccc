"""The real runtimes, each behind a server process that starts on first use."""

import json
import os
import struct
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from .child import Child

TARGETS = ["tflite", "ms", "circle", "onnx"]
SUFFIXES = {"ncnn": "param"}  # where that is not the format's name


def suffix_of(format):
    return SUFFIXES.get(format, format)


def format_of(path):
    return next((format for format, suffix in SUFFIXES.items() if suffix == path.suffix[1:]), path.suffix[1:])


class RuntimeFailure(Exception):
    """The runtime refused the model or its inputs."""


@dataclass
class Run:
    inputs: list[tuple[str, list[int], str]]  # name, shape with -1 for a dynamic axis, element type
    outputs: list[str]
    samples: list[list[np.ndarray]]  # for each feed, the outputs in order
    ops: list[str] | None  # LiteRT and ncnn only
    quantized: bool | None  # LiteRT only
    accelerated: bool | None  # whether every op ran on the GPU; None in other runtimes

    def named(self, sample=0):
        return dict(zip(self.outputs, self.samples[sample], strict=True))


def skip_without(runtime):
    if runtime in os.environ.get("TENSORFERRY_MISSING_RUNTIMES", "").split(","):
        pytest.skip(f"the {runtime} runtime cannot be installed on this platform")


def python_for(format):
    """The Python that holds a format's runtime. MindSpore Lite and PyTorch have their own, beside this one."""
    return Path(f"{sys.prefix}-{format}", "bin", "python") if format in ("ms", "pt2") else Path(sys.executable)


class ModelMaker(Child):
    """A script beside this file that runs in PyTorch's Python, and saves each model in a folder from `new_folder`."""

    def __init__(self, script, new_folder):
        super().__init__(script, [python_for("pt2"), "-W", "ignore", Path(__file__).with_name(script)])
        self.new_folder = new_folder


def environment_for(format):
    """The GPU's runtime finds a Vulkan driver for CPUs, which is installed beside this Python, and no other."""
    if format != "gpu":
        return os.environ
    prefix = Path(sys.prefix + "-gpu")
    return os.environ | {
        "LD_LIBRARY_PATH": str(prefix / "lib"),
        "VK_DRIVER_FILES": str(prefix / "share/vulkan/icd.d"),
        "MESA_SHADER_CACHE_DIR": str(prefix / "shaders"),
    }


def relabel_as_tflite(circle):
    """Puts a TFLite header and root table, with version 3, in front of a Circle file's tables."""
    root = int.from_bytes(circle[:4], "little")
    vtable = root - struct.unpack_from("<i", circle, root)[0]
    slot_count = min(struct.unpack_from("<H", circle, vtable)[0] // 2 - 2, 8)
    header = bytearray(struct.pack("<I4s10HiI", 28, b"TFL3", 20, 36, 4, *[0] * 7, 20, 3).ljust(64, b"\0"))
    for index, slot in enumerate(struct.unpack_from(f"<{slot_count}H", circle, vtable + 4)):
        if index > 0 and slot:
            field, target = 32 + 4 * index, 64 + root + slot + struct.unpack_from("<I", circle, root + slot)[0]
            struct.pack_into("<H", header, 12 + 2 * index, field - 28)
            struct.pack_into("<I", header, field, target - field)
    return bytes(header) + circle


class Runtimes:
    def __init__(self):
        self.servers = {}

    def close(self):
        for server in self.servers.values():
            server.close()

    def run(self, format, model, feeds):
        """Runs the feeds in turn in one instance of the model, so state carries from one to the next."""
        skip_without({"builtin": "tflite", "mnn_low": "mnn", "ncnn16": "ncnn"}.get(format, format))
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            arrays = {f"{s}_{i}": array for s, feed in enumerate(feeds) for i, array in enumerate(feed.values())}
            np.savez(folder / "inputs.npz", **arrays)
            request = {"model": str(model), "folder": name, "feeds": [list(feed) for feed in feeds]}
            status = self.server_for(format).ask(request)["status"]
            log = (folder / "log").read_text(errors="replace")[:2000]
            assert status == 0, f"the {format} runtime died on {model} with wait status {status}\n{log}"
            reply = json.loads((folder / "reply.json").read_text())
            if "error" in reply:
                raise RuntimeFailure(f"{model}: {reply['error']}\n{log}")
            samples = [list(np.load(folder / f"outputs{sample}.npz").values()) for sample in range(len(feeds))]
        return Run([tuple(end) for end in reply.pop("inputs")], samples=samples, **reply)

    def server_for(self, format):
        if format not in self.servers:
            command = [python_for(format), Path(__file__).with_name("server.py"), format]
            self.servers[format] = Child(f"the {format} runtime", command, environment_for(format))
        return self.servers[format]

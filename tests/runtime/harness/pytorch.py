"""Programs that real PyTorch exports and runs. They are given as text, since PyTorch lives in another Python.

The text may use torch, nn, F, aten, torchvision's ops, and w(*shape) for constant weights.
"""

import textwrap
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .runtimes import ModelMaker, skip_without


@dataclass
class Exported:
    default: Path
    core: Path  # after run_decompositions, if that was asked for
    feeds: list[dict]
    expected: list[dict]

    def check(self, ferry, to, *flags, core=False, **options):
        model = self.core if core else self.default
        return ferry.check(model, to, *flags, inputs=self.feeds, expected=self.expected, **options)


def source_of(inputs, body, setup):
    def indented(text):
        return textwrap.indent(textwrap.dedent(text).strip("\n"), " " * 8)

    return (
        f"class Model(nn.Module):\n    def __init__(self):\n        super().__init__()\n{indented(setup)}\n"
        f"    def forward(self, {', '.join(inputs)}):\n{indented(body)}\n"
    )


def returning_each(expressions):
    """A body with one output for each expression, which is also its name. They are apart by lines or semicolons."""
    each = [part.strip() for line in expressions.splitlines() for part in line.split(";") if part.strip()]
    return "return {\n" + "".join(f"    {expression!r}: {expression},\n" for expression in each) + "}"


class PyTorch(ModelMaker):
    def __init__(self, new_folder):
        super().__init__("exporter.py", new_folder)

    def export(self, body, feeds, setup="", core=False):
        """`body` is that of forward, and `setup` that of __init__. Axes on which the feeds differ are dynamic."""
        skip_without("pt2")
        feeds = feeds if isinstance(feeds, list) else [feeds]
        folder = self.new_folder("pytorch")
        (folder / "model.py").write_text(source_of(feeds[0], body, setup))
        for number, feed in enumerate(feeds):
            np.savez(folder / f"inputs{number}.npz", *feed.values())
        names = self.ask({"folder": str(folder), "feed_count": len(feeds), "decomposes": core})["outputs"]
        expected = [
            dict(zip(names, np.load(folder / f"outputs{number}.npz").values(), strict=True))
            for number in range(len(feeds))
        ]
        return Exported(folder / "model.pt2", folder / "core.pt2", feeds, expected)

"""Exports programs with PyTorch itself, in its own Python: serves one JSON request for each line of its input.

A request has the source of a class `Model` and a folder with its inputs. The folder gets model.pt2, perhaps core.pt2
after run_decompositions, and what the eager module gives for each feed in turn.
"""

import copy
import importlib.util
import sys
from pathlib import Path

import numpy as np
import torch
import torchvision
from child import serve
from torch.utils import _pytree as pytree

SCOPE = {"torch": torch, "nn": torch.nn, "F": torch.nn.functional, "ops": torchvision.ops, "aten": torch.ops.aten}


def weights(*shape):
    """Seeded by NumPy, so that the export takes them for a constant."""
    return torch.tensor(np.random.default_rng(shape).uniform(-1, 1, shape).astype(np.float32))


def load(path):
    spec = importlib.util.spec_from_file_location("model", path)
    module = sys.modules["model"] = importlib.util.module_from_spec(spec)
    vars(module).update(SCOPE, w=weights)
    spec.loader.exec_module(module)
    return module


def named_tensors(result):
    outputs = {}
    for path, value in pytree.tree_flatten_with_path(result)[0]:
        steps = [next(iter(vars(step).values())) for step in path]
        if isinstance(value, torch.Tensor):
            name = "_".join(map(str, steps if steps and isinstance(steps[0], str) else ["output", *steps]))
            outputs[name] = value.numpy().copy()
    return outputs


def export(folder, feed_count, decomposes):
    folder = Path(folder)
    torch.manual_seed(0)
    model = load(folder / "model.py").Model().eval()
    feeds = [tuple(map(torch.tensor, np.load(folder / f"inputs{i}.npz").values())) for i in range(feed_count)]
    dynamic = torch.export.ShapesCollection()
    for first, last in zip(feeds[0], feeds[-1], strict=True):
        dynamic[first] = {i: torch.export.Dim.DYNAMIC for i, size in enumerate(first.shape) if size != last.shape[i]}
    program = torch.export.export(model, feeds[0], dynamic_shapes=dynamic)
    torch.export.save(program, folder / "model.pt2")
    if decomposes:
        torch.export.save(program.run_decompositions(), folder / "core.pt2")
    for number, feed in enumerate(feeds):
        with torch.no_grad():
            outputs = named_tensors(model(*copy.deepcopy(feed)))
        np.savez(folder / f"outputs{number}.npz", *outputs.values())
    return {"outputs": list(outputs)}


if __name__ == "__main__":
    torch.set_num_threads(1)
    serve(export)

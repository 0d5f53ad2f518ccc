"""What a PyTorch program has beside its ops: writes in place, state, branches, ends, weights and the archive itself."""

import json
import zipfile

import numpy as np
import pytest

from harness import noise

X = {"x": noise(2, 3, 4)}
GROWING = [X, {"x": noise(3, 3, 4)}]


def check_both_forms(ferry, exported, *flags):
    exported.check(ferry, "tflite", *flags)
    exported.check(ferry, "onnx", *flags, core=True)


WRITES = {
    "through views": """
        y = x * 2
        row, before = y[:, 1], y.clone()
        y[..., 1::2] *= 3
        y.transpose(1, 2)[:, 2].add_(x[..., 0], alpha=0.5)
        y.view(-1, 12)[:, 3:5] = 7
        first, second = y.chunk(2, 2)
        second.sub_(first)
        y.diagonal(1, 1, 2).fill_(-1)
        y[:, 3:].zero_()
        return y, row, first, before
    """,
    "to a constant": """
        canvas = torch.zeros(2, 5, 6)
        canvas[:, 1:4, 2:] = x[:2]
        canvas[0, ::2, 0] += 1
        canvas[torch.tensor([1]), 0] = 4
        canvas.unbind(1)[2].neg_()
        return canvas
    """,
    "to copies and to views that may be copies": """
        y = x * 2
        shared = [y.reshape(-1, 6), y.contiguous(), y.to(torch.float32), y.mT.flatten(0, 0)]
        shared += [y[..., :2].reshape(-1, 2), torch.einsum("abc->cab", y), y.detach().unsqueeze_(0)]
        copies = [y.mT.reshape(-1, 6), y.mT.contiguous(), y.to(torch.float32, copy=True), y[:, :2].flatten()]
        for number, each in enumerate(shared + copies):
            each.add_(number + 1)
        return y, shared, copies
    """,
    "without gradients": """
        y, flags = x * 2, x > 0
        with torch.no_grad():
            y[:, 0].mul_(self.scale)
            z = y + 1
        flags &= y < 1
        return y, z, flags
    """,
}


@pytest.mark.parametrize("name", WRITES)
def test_writes(ferry, pytorch, name):
    feeds = X if name == "to a constant" else GROWING
    check_both_forms(ferry, pytorch.export(WRITES[name], feeds, "self.scale = nn.Parameter(w(4))", core=True))


def test_dropout_gives_its_operand_itself(ferry, pytorch):
    pytorch.export("y = x * 2\nF.dropout(y, 0.5, False).relu_()\nreturn y", X).check(ferry, "onnx")


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("y.unfold(2, 2, 2).mul_(2)", "writes through this view"),
        ("y.lgamma_()", "lgamma_"),
        ("y.adjoint().mul_(2)", "adjoint"),
        ("torch.add(x, 1, out=y)", "out="),
        ("torch._foreach_add_([y], 1)", "_foreach_add_"),
    ],
)
def test_a_write_that_we_cannot_follow_is_not_dropped(ferry, pytorch, statement, words):
    assert words in ferry.refuse(pytorch.export(f"y = x * 2\n{statement}\nreturn y", X).default, "onnx")


def test_a_written_input_is_reported(ferry, pytorch):
    exported = pytorch.export("x[0].relu_()\nreturn x + 1", X, core=True)
    for core in (False, True):
        assert "changes its input x" in exported.check(ferry, "onnx", core=core).report["warnings"][0]


def test_written_buffers_are_state(ferry, pytorch):
    body = """
        y = x + self.past
        self.past[:, 1:] = y[:, :2] / 2
        self.count += 1
        return y * self.count
    """
    setup = 'self.register_buffer("past", w(2, 3, 4)); self.register_buffer("count", torch.ones(1), persistent=False)'
    exported = pytorch.export(body, [X, {"x": -X["x"]}, X], setup, core=True)
    exported.check(ferry, "tflite")
    exported.check(ferry, "tflite", core=True)
    assert "keeps state" in ferry.refuse(exported.default, "onnx")


def test_branches_and_loops(ferry, pytorch):
    body = """
        def otherwise(x):
            return torch.cond(x.shape[0] > 2, lambda x: x.sin(), lambda x: x * self.scale, (x,))

        y = torch.cond(x.sum() > 0, lambda x: x.tanh() + self.scale, otherwise, (x,))
        return torch.while_loop(lambda i, y: i < 3, lambda i, y: (i + 1, y * x), (torch.tensor(0), y))
    """
    feeds = [{"x": noise(2, 4, low=0)}, {"x": noise(2, 4, high=0)}, {"x": noise(3, 4, high=0)}]
    check_both_forms(ferry, pytorch.export(body, feeds, "self.scale = nn.Parameter(w(4))", core=True))


def test_outputs_are_named_by_their_place(ferry, pytorch):
    body = 'return {"score": x + 1, "parts": [x * 2, None, (x, 3)], "best": self.Pair(*x.max(1)), "größe": {7: -x}}'
    setup = """
        import collections
        self.Pair = collections.namedtuple("Pair", "value index_of")
        torch.utils._pytree._register_namedtuple(self.Pair, serialized_type_name="model.Pair")
    """
    result = pytorch.export(body, X, setup).check(ferry, "onnx")
    assert result.run.outputs == ["score", "parts_0", "parts_2_0", "best_value", "best_index_of", "größe_7"]


def test_dynamic_axes_can_be_fixed_and_fixed_ones_cannot_change(ferry, pytorch):
    model = pytorch.export("return x.flatten(1) / x.shape[1]", GROWING).default
    assert ferry.convert(model, "tflite", "--dim", "x_dim0=5").report["outputs"][0]["shape"] == [5, 12]
    assert "dynamic_shapes" in ferry.refuse(model, "tflite", "--input-shape", "2,5,4")


def test_a_size_that_the_export_ruled_out_is_refused(ferry, pytorch):
    model = pytorch.export("return x + 1 if x.shape[0] < 6 else x", GROWING).default
    ferry.convert(model, "onnx", "--dim", "x_dim0=1")
    assert "at most 5" in ferry.refuse(model, "onnx", "--dim", "x_dim0=6")
    assert "at most 5" in ferry.refuse(model, "onnx", "--input-shape", "6,3,4")


def test_a_scale_that_some_dynamic_sizes_would_lose_is_refused(ferry, pytorch):
    model = pytorch.export("return F.interpolate(x.permute(1, 2, 0), scale_factor=1.2, mode='linear')", GROWING).default
    assert "ignores the scale" in ferry.refuse(model, "onnx")
    ferry.convert(model, "onnx", "--dim", "x_dim0=5")


def test_weights_that_are_views_of_a_storage(ferry, pytorch):
    setup = """
        whole = w(6, 9)
        self.turned, self.cut, self.repeated = map(nn.Parameter, (w(4, 4).t(), whole[1:5, 2::2], w(4).expand(3, 4)))
        self.tied, self.plain, self.empty = self.turned, whole[5, :4], nn.Parameter(w(2, 0, 4))
    """
    body = "return torch.cat([x @ self.turned @ self.cut @ self.tied + self.repeated * self.plain, self.empty], 1)"
    pytorch.export(body, X, setup).check(ferry, "tflite")


@pytest.mark.parametrize(("dtype", "tolerance"), [("float16", 3e-3), ("bfloat16", 3e-2)])
def test_half_precision_weights(ferry, pytorch, target, dtype, tolerance):
    setup = f"self.body = nn.Sequential(nn.Linear(4, 300), nn.LayerNorm(300), nn.Linear(300, 4)).to(torch.{dtype})"
    exported = pytorch.export(f"return self.body(x.to(torch.{dtype})).float()", X, setup)
    exported.check(ferry, target, tolerance=tolerance)


def test_half_precision_ends_keep_their_type(ferry, pytorch):
    pytorch.export("return x * 1e5 / 1e5, x < 0.1", {"x": np.float16([0.1, 0.5])}).check(ferry, "onnx", tolerance=1e-3)


def test_a_detour_through_half_precision_rounds(ferry, pytorch):
    check_both_forms(ferry, pytorch.export("return x - x.half().float()", X, core=True))


def test_a_refusal_names_the_module_and_the_line(ferry, pytorch):
    setup = """
        class Odd(nn.Module):
            def forward(self, x):
                return x.digamma()

        self.layers = nn.Sequential(nn.ReLU(), Odd())
    """
    model = pytorch.export("return self.layers(x)", X, setup).default
    assert "digamma is in layers.1 at model.py:6" in ferry.refuse(model, "onnx")


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ("F.avg_pool2d(x, 2, divisor_override=3)", "divisor_override=3"),
        ("F.dropout(x, 0.5, True)", "model.eval()"),
        ("F.batch_norm(x, w(3), w(3), training=True)", "model.eval()"),
        ("F.interpolate(x[None], scale_factor=2.1)", "kernels disagree"),
        ("x.view(torch.int32)", "overload"),
        ("torch.fft.fft(x).real", "fft_fft"),
    ],
)
def test_refusals(ferry, pytorch, expression, words):
    assert words in ferry.refuse(pytorch.export(f"return {expression}", X).default, "tflite")


@pytest.fixture(scope="module")
def linear(pytorch):
    return pytorch.export("return self.layer(x)", X, "self.layer = nn.Linear(4, 2)")


def unpacked(ferry, exported):
    with zipfile.ZipFile(exported.default) as archive:
        archive.extractall(ferry.folder)
    return ferry.folder / "model"


def edit(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))


def test_an_unpacked_archive_needs_no_sample_inputs(ferry, linear):
    folder = unpacked(ferry, linear)
    (folder / "data/sample_inputs/model.pt").unlink()
    ferry.check(folder, "onnx", inputs=linear.feeds, expected=linear.expected)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda entry: entry.update(use_pickle=True, tensor_meta=None), "layer.weight is pickled"),
        (lambda entry: entry["tensor_meta"].update(storage_offset={"as_int": 1}), "has only 32 bytes"),
        (lambda entry: entry["tensor_meta"].update(strides=[{"as_int": 2**62}] * 2), "has only 32 bytes"),
        (lambda entry: entry["tensor_meta"].update(strides=[{"as_int": -1}] * 2), "make no sense"),
        (lambda entry: entry.update(path_name="../../../model.py"), "outside its folder"),
    ],
)
def test_weights_that_cannot_be_read(ferry, linear, change, words):
    folder = unpacked(ferry, linear)
    edit(folder / "data/weights/model_weights_config.json", lambda file: change(file["config"]["layer.weight"]))
    assert words in ferry.refuse(folder, "onnx")


def test_archives_of_other_releases(ferry, linear):
    folder = unpacked(ferry, linear)
    edit(folder / "models/model.json", lambda program: program["schema_version"].update(major=9))
    assert "version 9" in ferry.refuse(folder, "onnx")
    (folder / "data/weights/model_weights_config.json").rename(folder / "data/weights/model.pt")
    assert "torch.export.load" in ferry.refuse(folder, "onnx")

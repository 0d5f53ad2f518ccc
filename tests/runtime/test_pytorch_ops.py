"""Every row of the PyTorch reader against eager PyTorch, as exported by default and after run_decompositions.

Each expression is an output of that name, so a failure says which it was.
"""

import numpy as np
import pytest

from harness import noise
from harness.pytorch import returning_each


def floats(**shapes):
    return {name: noise(*shape, seed=name) for name, shape in shapes.items()}


MATRICES = floats(x=(3, 4), y=(3, 4))
NUMBERS = MATRICES | {"i": noise(3, 4, dtype="int64", low=-9, high=10), "j": noise(4, dtype="int64", low=1)}
BLOCK = floats(x=(2, 3, 4))
IMAGES = floats(line=(2, 4, 9), image=(2, 4, 7, 10), volume=(1, 2, 4, 5, 6))

# For each family: its inputs, and its expressions.
FAMILIES = {
    "functions": (
        NUMBERS,
        """
        x.abs(); x.sin().acos(); (x.abs() + 1).acosh(); x.sin().asin(); x.asinh(); x.atan(); (x.sin() / 2).atanh()
        (x * 3).ceil(); x.cos(); x.cosh(); x.erf(); x.erfc(); x.exp(); x.expm1(); x.exp2(); (x * 3).floor()
        x.abs().log(); x.abs().log1p(); x.abs().log2(); x.abs().log10(); x.neg(); x.reciprocal(); x.abs().rsqrt()
        x.sigmoid(); x.sign(); x.sgn(); x.sinh(); x.abs().sqrt(); x.square(); (x / 2).tan(); x.tanh(); i.sin(); i.abs()
        (x * 3).round(); x.round(decimals=1); (x * 3).trunc(); (x * 3).fix(); (x * 3).frac(); x.logit(0.1); ~i; ~(x > 0)
        i.logical_not(); (x / i).isinf(); (x / i).isfinite(); x.log().isnan(); (x.log() / i).nan_to_num(2, 3, -4)
        """,
    ),
    "activations": (
        NUMBERS,
        """
        F.relu(x); F.relu6(x * 9); F.hardtanh(x, -0.2, 0.3); F.leaky_relu(x); F.leaky_relu(x, 0.3); F.prelu(x, w(4))
        F.elu(x, 0.7); aten.elu(x, 0.7, 2, 3); F.selu(x); F.celu(x, 0.5); F.celu(x, -2.0)
        F.gelu(x); F.gelu(x, approximate="tanh")
        F.silu(x); F.mish(x); F.hardswish(x * 5); F.hardsigmoid(x * 5); F.glu(x); F.logsigmoid(x); F.softplus(x)
        F.softplus(x, 2, 0.5); F.hardshrink(x); F.softshrink(x, 0.2); F.threshold(x, 0.1, 5); x.clamp(-0.2, 0.4)
        x.clamp(0.4, -0.2); x.clip(max=0.1); x.clamp(y, y + 0.3); x.clamp_min(0.2); x.clamp_max(y); i.clamp(-2, 3)
        i.clamp(min=0.5); x.softmax(0); x.log_softmax(-1); i.softmax(1, torch.float32)
        """,
    ),
    "arithmetic": (
        NUMBERS,
        """
        x + i; x.add(y, alpha=2); x.sub(1, alpha=3); x.subtract(y); 2 - x; torch.rsub(x, y, alpha=2); x * 3; i * 0.5
        x.multiply(j); i / j; x.divide(y); i.true_divide(2); i // j; i % j; i.fmod(j); x % 0.3; x.fmod(-0.3)
        i.div(j, rounding_mode="trunc"); i.div(-2, rounding_mode="floor"); x.div(0.3, rounding_mode="trunc"); x**2
        x.abs() ** y; 2**x; i**3; x.maximum(y); i.minimum(j); torch.max(x, y); torch.min(i, j); x.atan2(y)
        x.addcmul(y, x, value=2); x.addcdiv(y, j); x.lerp(y, 0.3); x.lerp(y, x); (x > 0) + (y > 0); (x > 0) * (y > 0)
        x.where(i > 0, y); torch.where(x > 0, 1, 0.5); x.masked_fill(j > 1, -2); i.masked_fill(x > 0, j[0])
        """,
    ),
    "logic": (
        NUMBERS,
        """
        i == j; i != 2; i < 0.5; x <= y; i > x; x >= 0; i.not_equal(j); x.less(y); i.less_equal(j); x.greater(0.1)
        i.greater_equal(j); i.int() < j[0]; (x > 0) == (y > 0); torch.isin(i, j); torch.isin(i, j, invert=True)
        (x > 0) & (y > 0); (x > 0) | (y > 0); (x > 0) ^ (y > 0); i.logical_and(x > 0); i.logical_or(x > 0)
        i.logical_xor(j); i.bitwise_and(6); i.bitwise_or(j); i.bitwise_xor(j); i.abs() << j; i >> 1
        j.bitwise_left_shift(2); i.bitwise_right_shift(j); (x * 5).long(); i.bool(); i.type_as(x); i.to(x)
        """,
    ),
    "views": (
        BLOCK,
        """
        x.view(-1, 6); x.mT.reshape(4, 6); aten._unsafe_view(x, [24]); x.view_as(w(6, 4)); x.reshape_as(w(8, 3))
        x.flatten(1); x.ravel(); x.unflatten(2, (2, -1)); x[:1, :, :1].squeeze(); x[:1].squeeze((0, 1)); x.unsqueeze(-2)
        x[:, :1].expand(2, -1, 5, -1); x[0].broadcast_to(2, 3, 4); x[:1].expand_as(x); x.permute(2, 0, -2)
        torch.broadcast_tensors(x[0, :, :1], x[1, 0]); torch.meshgrid(x[0, 0], x[0, :, 0], indexing="xy")
        x.transpose(0, -1).contiguous(); x.swapaxes(0, 1); x.swapdims(1, 2); x[0].t(); x[0].T; x.movedim((0, 1), (2, 0))
        x.moveaxis(-1, 0); x[:, -1]; x[..., 1::2]; x[:, -2:9]; x.narrow(2, -3, 2); x.diagonal(1, 1, 2)
        x.diagonal(-1, 2, 0); x.split(3, 2); x.split([1, 2], 1); x.chunk(2, 1); x.unbind(); x.tensor_split(3, 2)
        x.tensor_split([1, 3], 2); x.unsafe_split(2, 2); x.unsafe_chunk(2); x.unfold(1, 2, 1)
        x.as_strided((3, 2), (5, 2), 1); (x.mT * 2).as_strided((3, 2), (5, 2)); aten.alias(x).detach().clone()
        aten.resolve_neg(aten.resolve_conj(x)); x.select_scatter(w(2, 4), 1, -1)
        x.slice_scatter(w(2, 3, 2), 2, 0, 4, 3); x.diagonal_scatter(w(2, 3), 1, 1, 2); F.dropout(x, 0.5, False)
        F.dropout1d(x, 0.5, False); F.alpha_dropout(x); F.feature_alpha_dropout(x)
        """,
    ),
    "assembly": (
        BLOCK,
        """
        torch.cat([x, w(2, 1, 4), torch.zeros(0)], -2); torch.concat([x, (x > 0).long()]); torch.concatenate([x, x], 2)
        torch.stack([x, -x], -1); torch.hstack([x, x]); torch.vstack([x[0, 0], x[1]]); x.repeat(2, 1, 2, 1); x.tile(2)
        x.repeat_interleave(2, 1); x.repeat_interleave(3); x.roll((1, -5), (1, 2)); x.roll(5); x.flip(0, -1); x.tril()
        x.tril(-1); x.triu(2); (x > 0).triu(); x.diff(); x.diff(2, 1, x[:, :1], w(2, 2, 4))
        F.pad(x, (1, -1, 0, 2), value=3); aten.constant_pad_nd(x, [1, 2]); F.pad(x, (3, -2), "reflect")
        F.pad(x, (2, 1), "replicate"); F.pad(x, (1, 2), "circular"); aten.reflection_pad1d(x, [1, 2])
        aten.reflection_pad2d(x, [1, 2, 0, 1]); aten.reflection_pad3d(x[None], [1, 0, 0, 1, 1, 1])
        aten.replication_pad1d(x, [1, 2]); aten.replication_pad2d(x, [1, 2, 0, 1])
        aten.replication_pad3d(x[None], [1, 0, 0, 1, 1, 1])
        """,
    ),
    "creation": (
        MATRICES,
        """
        x + torch.zeros(4); torch.zeros_like(x); x.new_zeros(2); aten.zero(x); torch.ones(2, dtype=torch.bool)
        torch.ones_like(x, dtype=torch.int32); x.new_ones(1, 2); torch.full((2,), 7); torch.full_like(x, 2.5)
        x.new_full((2,), 3); x.clone().fill_(y[0, 0]); torch.fill(x, 2); aten.copy(x, y[0]); torch.scalar_tensor(2) * x
        torch.empty(3, 4).copy_(x); torch.empty_like(x).fill_(1); x.new_empty(4).copy_(y[0])
        torch.empty_strided((3, 4), (1, 3)).copy_(x); torch.empty_permuted((3, 4), (1, 0)).copy_(y); torch.arange(4)
        torch.arange(5, -2, -3); torch.arange(0, 1, 0.1); torch.arange(2, 6, dtype=torch.float32)
        torch.linspace(-1, 2, 4); torch.linspace(3, 9, 1); torch.eye(3, 4) * x; torch.eye(2)
        """,
    ),
    "indexing": (
        BLOCK | {"i": np.array([2, -3]), "j": np.array([[1, 0, 1], [3, 2, 3]])},
        """
        x[:, i]; x[:, i[:, None], j]; x[j[0], :, j]; x[..., None][:, i, i]; x.index_select(2, j[1])
        F.embedding(j, w(4, 2)); x.gather(2, j[:, None]); x.take_along_dim(j[:1, :, None], 2); x.take_along_dim(j)
        F.one_hot(j, 5); x.index_put((j[0, :2], i), w(4)); x.index_put((j[0],), w(3, 3, 4), True)
        aten.index_put(x, [None, i, i], w(2, 1)); x.index_put((x > 0,), torch.tensor(2.0))
        aten.index_put(x, [None, j[0] > 0], w(4), True); x.index_add(2, j[1], w(2, 3, 3), alpha=2)
        x.index_copy(2, j[1, :2], w(2, 3, 2)); x.index_fill(1, i, 5); x.scatter(2, j[..., None], -x)
        x.scatter(2, j[:, None], 9); x.scatter(2, j[:, None], 2, reduce="multiply"); x.scatter_add(2, j[:, None], x)
        x.scatter_reduce(2, j[:, None], -x, "amax", include_self=False); x.scatter_reduce(2, j[:, None], -x, "mean")
        x.scatter_reduce(2, j[:, None], -x, "mean", include_self=False); x.masked_scatter(x[0] > 0, w(30))
        torch.bucketize(x, torch.tensor([-0.5, 0, 0.4])); torch.searchsorted(j.sort()[0], j, right=True, out_int32=True)
        """,
    ),
    "sizes from data": (
        MATRICES,
        """
        x[x > 0]; x[:, y[0] > 0]; x.masked_select(y[0] > 0); (x > 0).nonzero(); (y > 0).argwhere(); torch.where(x > y)
        (x > 0).nonzero(as_tuple=True); x[y > 0].reshape(-1, 1) * 2; x * y.max().item(); x + (y > 0).sum().item()
        ops.nms(torch.cat([x[:, :2] / 4, y[:, :2] / 4 + 1], 1), x[:, 3], 0.6)
        """,
    ),
    "reductions": (
        floats(x=(2, 3, 4), y=(2, 5, 4)),
        """
        x.sum(); x.sum((0, -1), keepdim=True); (x > 0).sum(1); x.mean(); x.mean(1); x.prod(2); x.amax((1, 2)); x.amin(0)
        (x > 0).all(0); (x > 0.9).any(); (x > 0).any((0, 1), True); (x > 0).amax(0); x.max(); tuple(x.max(1))
        tuple(x.min(-1, keepdim=True)); x.argmax(); x.argmin(1, True); x.argmax(keepdim=True); x.sum().sum(0); x.var()
        x.var(1, unbiased=False); x.std((0, 2), correction=2, keepdim=True); torch.var_mean(x, 2); torch.std_mean(x, 0)
        x.logsumexp((1, 2)); x.norm(); x.norm(1, 2); aten.norm(x, 3, [1]); torch.linalg.norm(x, dim=1)
        torch.linalg.vector_norm(x, torch.inf, 0); torch.linalg.vector_norm(x.relu(), 0, 1); F.normalize(x, dim=2)
        F.cosine_similarity(x, y[:, :1], 2); torch.cdist(x, y); torch.cdist(x, y, 1)
        torch._weight_norm(x, w(1, 3, 1), 1); tuple(x.topk(2)); tuple(x.topk(1, 1, False))
        tuple(x.sort(1, descending=True)); x.argsort(stable=True); x.cumsum(1); (x > 0).cumsum(-1); x.cumprod(2)
        x.histc(5, -0.5, 0.7)
        """,
    ),
    "norms": (
        floats(x=(2, 4, 3, 5)),
        """
        F.batch_norm(x, w(4), w(4) + 2, -w(4), w(4) * 2); F.batch_norm(x[..., 0, 0], w(4), w(4) + 2)
        F.batch_norm(x, None, None, w(4), training=True); F.instance_norm(x, weight=w(4), bias=-w(4))
        F.instance_norm(x, w(4), w(4) + 2, use_input_stats=False); F.group_norm(x, 2, w(4), -w(4)); F.group_norm(x, 1)
        F.layer_norm(x, (3, 5), w(3, 5), -w(3, 5), 0.1); F.layer_norm(x, (5,), bias=w(5)); F.rms_norm(x, (5,), w(5))
        F.local_response_norm(x, 3, 0.5)
        """,
    ),
    "products": (
        floats(x=(2, 3, 4), q=(2, 4, 3, 6), k=(2, 2, 5, 6)),
        """
        F.linear(x, w(5, 4), w(5)); F.linear(x, x[0]); F.linear(x, w(4)); x @ w(4, 2); x[0, 0] @ x.mT; x[0].mm(x[1].T)
        x.bmm(x.mT); x[0].mv(x[1, 0]); x[0, 0].dot(x[1, 0]); w(2).addmm(x[0], w(4, 2))
        w(3).addmv(x[0], x[1, 0], beta=0); w(3, 1).addmm(x[0], x[1].T, beta=2, alpha=3)
        w(3).baddbmm(x, x.mT, alpha=0.5); x[0, 0].outer(x[1, :, 0]); F.bilinear(x, -x, w(2, 4, 4), w(2))
        torch.einsum("...i,ji->j...", x, w(5, 4)); torch.tensordot(x, q, ([2, 1], [1, 2]))
        F.scaled_dot_product_attention(x, x, -x, is_causal=True)
        F.scaled_dot_product_attention(q, k, -k, w(3, 5), scale=0.8, enable_gqa=True)
        F.scaled_dot_product_attention(q[:, :2], k, k, torch.ones(3, 5).tril(-1).bool())
        F.scaled_dot_product_attention(q.view(2, 2, 2, 3, 6), k[:, None], k[:, None], w(2, 1, 1, 3, 5))
        """,
    ),
    "convolutions": (
        IMAGES,
        """
        F.conv1d(line, w(6, 2, 3), w(6), 2, 1, 2, 2); F.conv2d(image, w(3, 4, 2, 3), None, (2, 1), (0, 1))
        F.conv2d(image[0], w(4, 1, 2, 4), w(4), padding="same", dilation=(3, 1), groups=4)
        F.conv3d(volume, w(3, 2, 1, 2, 3), w(3), padding="valid"); F.conv_transpose1d(line, w(4, 3, 3), w(3), 2, 1, 1)
        F.conv_transpose2d(image, w(4, 3, 2, 3), w(6), (2, 3), (0, 1), (1, 0), 2)
        F.conv_transpose3d(volume, w(2, 1, 2, 2, 2)); F.unfold(image, (2, 3), (2, 1), 1, (1, 2))
        F.fold(line, (2, 5), 2, 1, (1, 1), (1, 2)); F.unfold(image[0], 3)
        ops.deform_conv2d(image, w(2, 8, 6, 9), w(3, 4, 2, 2), w(3), mask=w(2, 4, 6, 9))
        """,
    ),
    "pools": (
        IMAGES,
        """
        F.max_pool1d(line, 2); F.max_pool2d(image, 3, 2, 1, ceil_mode=True); F.max_pool2d(image[0], (2, 3), 1, 0, 2)
        F.max_pool3d(volume, 2); F.avg_pool1d(line, 3, 2, 1); F.avg_pool2d(image, 3, 2, 1, True)
        F.avg_pool2d(image, (2, 4), padding=1, count_include_pad=False); F.avg_pool3d(volume, (1, 2, 3))
        F.adaptive_avg_pool1d(line, 4); F.adaptive_avg_pool2d(image, 1); F.adaptive_avg_pool2d(image, (3, 5))
        F.adaptive_avg_pool2d(image, (9, 1)); F.adaptive_avg_pool3d(volume, (2, 2, None))
        F.adaptive_max_pool1d(line, 3); F.adaptive_max_pool2d(image, (2, 4)); F.adaptive_max_pool3d(volume, 1)
        """,
    ),
    "sampling": (
        IMAGES,
        """
        F.interpolate(line, 20); F.interpolate(image, scale_factor=(2, 3))
        F.interpolate(image, scale_factor=(1.3, 0.7)); F.interpolate(image, (3, 26))
        F.interpolate(volume, scale_factor=2); F.interpolate(line, 5, mode="nearest-exact")
        F.interpolate(image, scale_factor=1.7, mode="nearest-exact"); F.interpolate(volume, 3, mode="nearest-exact")
        F.interpolate(line, scale_factor=0.6, mode="linear"); F.interpolate(image, (1, 13), mode="bilinear")
        F.interpolate(image, scale_factor=1.5, mode="bilinear", align_corners=True)
        F.interpolate(volume, 7, mode="trilinear"); F.interpolate(image, (9, 4), mode="bicubic")
        F.interpolate(image, None, 0.6, "bilinear", antialias=True)
        F.interpolate(image, (9, 4), mode="bicubic", antialias=True)
        F.grid_sample(image, F.affine_grid(line[:, :2, :3], (2, 4, 3, 5), False), align_corners=False)
        F.grid_sample(image, w(2, 3, 3, 2) * 1.4, "nearest", "border", True)
        F.grid_sample(volume, w(1, 2, 2, 2, 3) * 2, padding_mode="reflection", align_corners=False)
        F.pixel_shuffle(image, 2); F.pixel_unshuffle(volume[..., :4, :], 2); F.channel_shuffle(image, 2)
        ops.roi_align(image, torch.tensor([[1, 2, 1, 14, 9.5], [0, 0, 3, 8, 12]]), (2, 3), 0.5, 2, True)
        """,
    ),
    "dynamic sizes": (
        [floats(x=(2, 6, 10)), floats(x=(3, 9, 14))],
        """
        x.view(x.shape[0] * x.shape[1], -1); x[:, : x.shape[1] // 2]; x[..., x.shape[2] % 4 :]; x[:, -1]
        x * (x.numel() + 1); x * aten.sym_numel(x); x.narrow(2, x.shape[2] - 3, 2); x + -x.shape[0]
        x / x.shape[1] ** 0.5; x * (x.shape[1] / x.shape[2]); x * torch.sym_sqrt(x.shape[1])
        x.new_ones(torch.sym_int(x.shape[1] / 4), torch.sym_int(x.shape[1] * (1 / 3))); x.new_ones(x.shape[0] ** 2)
        x.new_ones(torch.sym_max(x.shape[1], 7), torch.sym_min(x.shape[2], 12)); torch.arange(1, x.shape[1], 2)
        x.roll(2, 1); x.tril(1); x.diagonal(1, 1, 2); x.var(1); x.sort(1)[0]; x.unfold(2, 3, 2); x.chunk(2, 2)
        F.adaptive_avg_pool2d(x, (2, 3)); F.interpolate(x, scale_factor=1.5)
        F.interpolate(x, scale_factor=0.8, mode="linear"); F.pad(x, (0, 20 - x.shape[2]))
        torch.scalar_tensor((x.shape[0] == 2) | (x.shape[1] < 3))
        torch.scalar_tensor((x.shape[0] != 2) & (x.shape[1] > 3))
        x + torch.sym_ite(x.shape[1] <= 7, x.shape[0], x.shape[2]); torch.scalar_tensor(x.shape[1] >= 7)
        """,
    ),
}


@pytest.mark.parametrize("family", FAMILIES)
def test_family(ferry, pytorch, family):
    feeds, expressions = FAMILIES[family]
    exported = pytorch.export(returning_each(expressions), feeds, core=True)
    exported.check(ferry, "onnx")
    exported.check(ferry, "tflite")
    exported.check(ferry, "onnx", core=True)


def test_results_that_hang_on_a_rounding(ferry, pytorch):
    expressions = """
        (x * 10).floor() // 0.1; torch.linspace(0, 1, 50, dtype=torch.long); F.interpolate(x[0], scale_factor=2.05)
        F.interpolate(x, scale_factor=(1.05, 1.5), mode="bilinear"); F.interpolate(x, scale_factor=1.05, mode="bicubic")
        F.interpolate(x, scale_factor=(1.05, 0.45), mode="bilinear", antialias=True)
    """
    exported = pytorch.export(returning_each(expressions), floats(x=(1, 2, 10, 14)))
    exported.check(ferry, "onnx")
    exported.check(ferry, "tflite")


def test_a_scaled_size_rounds_as_in_python(ferry, pytorch):
    feeds = [floats(x=(1, 1, 80)), floats(x=(1, 1, 90))]  # 90 * 0.7 is just under 63
    body = "return F.interpolate(x, scale_factor=0.7), x.new_ones(torch.sym_int(x.shape[2] * 0.7))"
    pytorch.export(body, feeds).check(ferry, "onnx")


def test_products_in_groups(ferry, pytorch):
    setup = """
        # The op that transformers registers where PyTorch's own has no kernel.
        @torch.library.custom_op("transformers::grouped_mm_fallback", mutates_args=())
        def fallback(input: torch.Tensor, weight: torch.Tensor, offs: torch.Tensor) -> torch.Tensor:
            return aten._grouped_mm(input, weight, offs)

        fallback.register_fake(lambda input, weight, offs: input.new_empty(len(input), weight.shape[2]))
        self.fallback = fallback
    """
    body = """
        narrow = aten._grouped_mm(x.bfloat16(), w(3, 8, 16).bfloat16(), ends)
        return self.fallback(x, w(3, 8, 16), ends), narrow.float()
    """
    feed = floats(x=(5, 8)) | {"ends": np.int32([2, 2, 5])}
    pytorch.export(body, feed, setup).check(ferry, "onnx", tolerance=2e-2)


def test_recurrent_layers(ferry, pytorch):
    setup = """
        self.lstm, self.gru = nn.LSTM(4, 3, 2, batch_first=True, bidirectional=True), nn.GRU(4, 5, bias=False)
        self.tanh, self.relu = nn.RNN(4, 2), nn.RNN(4, 2, nonlinearity="relu", bidirectional=True)
        self.cells = nn.ModuleList([nn.LSTMCell(4, 3), nn.GRUCell(4, 3), nn.RNNCell(4, 3)])
        self.cells.append(nn.RNNCell(4, 3, False, "relu"))
    """
    expressions = """
        self.lstm(x, (w(4, 3, 3), -w(4, 3, 3))); self.lstm(x)[1][0][-1].squeeze(0); self.gru(x); self.tanh(x)
        self.relu(x); self.cells[0](x[0], (w(2, 3), -w(2, 3))); [cell(x[0], w(2, 3)) for cell in self.cells[1:]]
        self.gru(x[0])
    """
    exported = pytorch.export(returning_each(expressions), floats(x=(3, 2, 4)), setup)
    exported.check(ferry, "onnx")
    exported.check(ferry, "tflite")

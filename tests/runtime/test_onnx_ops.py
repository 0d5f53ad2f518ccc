"""The reader's respellings. They are checked in LiteRT, because an ONNX output keeps most nodes as they are."""

import numpy as np
import pytest

from harness import noise, onnx_model

MICROSOFT = {"com.microsoft": 1}


def case(name, inputs, body, opset=17, tolerance=1e-4, **constants):
    """The results whose names start with y, i, j or b are the outputs: float, int64, int32 and bool."""
    kinds = {"y": "float", "i": "int64", "j": "int32", "b": "bool"}
    results = [word.strip() for line in body.split(";") for word in line.split("=")[0].split(",")]
    outputs = ", ".join(f"{kinds[result[0]]}[] {result}" for result in results if result[:1] in kinds)
    graph = f"({inputs}) => ({outputs}) {{ {body.replace(';', ' ')} }}"
    return pytest.param(onnx_model(graph, opset, MICROSOFT, **constants), tolerance, id=name)


def int8(*shape, low=-60, high=60):
    return noise(*shape, dtype="int8", low=low, high=high)


def uint8(*shape):
    return noise(*shape, dtype="uint8", low=0, high=256)


def scales(*shape):
    return noise(*shape, low=0.005, high=0.02)


def int32(values):
    return np.array(values, np.int32)


IMAGE = "float[2,4,6,7] x"
TOKENS = "float[2,5,8] x"
LINEAR = {"s": 0.01, "z": np.uint8(128), "t": 0.02, "u": np.uint8(100)}

# fmt: off
STANDARD = [
    case("activations", TOKENS, """y1 = Elu<alpha=0.3>(x); y2 = Selu(x); y3 = Celu<alpha=2.0>(x); y4 = HardSigmoid(x);
         y5 = Softsign(x); y6 = ThresholdedRelu<alpha=0.2>(x); y7 = Shrink<bias=0.1>(x); y8 = Clip(x, high, low);
         y9 = Mean(x, y1, y2)""", low=-0.5, high=0.5),
    case("functions", TOKENS, """p = Exp(x); q = Add(p, one); y1 = Abs(x); y2 = Acos(x); y3 = Acosh(q); y4 = Asin(x);
         y5 = Asinh(x); y6 = Atan(x); y7 = Atanh(x); y8 = Ceil(x); y9 = Cos(x); y10 = Cosh(x); y11 = Erf(x);
         y12 = Floor(x); y13 = Gelu<approximate="tanh">(x); y14 = HardSwish(x); y15 = LeakyRelu(x); y16 = Log(p);
         y17 = Mish(x); y18 = Reciprocal(p); y19 = Sigmoid(x); y20 = Sign(x); y21 = Sin(x); y22 = Sinh(x);
         y23 = Softplus(x); y24 = Sqrt(p); y25 = Tan(x); y26 = Swish<alpha=2.0>(x); y27 = com.microsoft.Gelu(x);
         y28 = LogSoftmax(x); y29 = Dropout(x); y30 = Max(x, p, one); y31 = Min(x, y1); y32 = Pow(p, x);
         y33 = PRelu(x, one); y34 = Mod<fmod=1>(x, p)""", 24, one=1.5),
    case("logic", "float[9] x, int32[9] k", """r = Round(x); half = Constant<value_float=0.0>(); b1 = Greater(r, half);
         b2 = GreaterOrEqual(r, half); b3 = LessOrEqual(r, half); b4 = And(b2, b3); b5 = Or(b1, b4); b6 = Xor(b2, b3);
         b7 = Not(b1); l = Log(r); b8 = IsNaN(l); b9 = IsInf(l); y1 = Where(b1, x, r); y2 = CastLike(k, x);
         j1 = BitwiseAnd(k, m); j2 = BitwiseOr(k, m); j3 = BitwiseXor(k, m); j4 = BitwiseNot(k);
         i = NonZero(b1); o = Optional(x); b10 = OptionalHasElement(o)""", 26, m=int32(-6)),
    case("summaries", IMAGE, """p = Exp(x); y1 = ReduceLogSum<axes=[1]>(p); y2 = ReduceMean<axes=[2]>(x);
         y3 = ReduceMin<axes=[3]>(x); y4 = ReduceProd<axes=[1]>(x); i = ArgMin<axis=2>(x); y5 = CumSum(x, axis);
         y6 = GlobalAveragePool(x); y7 = GlobalMaxPool(x); y8 = BatchNormalization(x, c, c, c, c);
         y9 = InstanceNormalization(x, c, c); y10 = SimplifiedLayerNormalization(x, w);
         y11 = Einsum<equation="nchw,w->nh">(x, w); y12 = com.microsoft.TransposeMatMul<transA=1>(x, x)""", 16,
         axis=2, c=noise(4, low=1, high=2), w=noise(7)),
    case("generators", "float[3,4] x", """e = EyeLike<k=1>(x); y1 = Add(x, e); w = BlackmanWindow(n); y2 = Mul(x, w);
         h = HammingWindow<periodic=0>(n); y3 = Mul(x, h); i = Range(one, n, one); u = Unsqueeze(x, axes);
         y4 = Expand(u, shape); y5 = com.microsoft.Trilu(x)""", n=4, one=1, axes=[1], shape=[2, 1]),
    case("scatters", "float[3,4] x", """y1 = GatherND(x, k); y2 = ScatterND<reduction="add">(x, k, u);
         y3 = ScatterElements<axis=1>(x, k, v)""", k=[[2, -1], [0, 1]], u=noise(2), v=noise(2, 2)),
    case("old-scatter", "float[3,4] x", "y = Scatter(x, k, v)", 10, k=[[2, 1], [0, 2]], v=noise(2, 2)),
    case("sampling", IMAGE, """y1 = GridSample(x, grid); y2 = com.microsoft.GridSample<padding_mode="border">(x, grid);
         y3 = RoiAlign<output_height=2, output_width=2, sampling_ratio=2>(x, boxes, images);
         y4 = DepthToSpace<blocksize=2>(x); y5 = DeformConv(x, w, offsets)""", 19, grid=noise(2, 3, 3, 2),
         boxes=[[0.5, 1.0, 5.0, 4.0]], images=[1], w=noise(2, 4, 2, 2), offsets=noise(2, 8, 5, 6)),
    case("suppression", "float[1,1,6] x", "i = NonMaxSuppression(boxes, x, most, overlap)",
         boxes=noise(1, 6, 4) + np.float32([0, 0, 2, 2]), most=[4], overlap=[0.3]),
    case("rotary-embedding", "float[1,2,3,8] x", "y = RotaryEmbedding(x, cos, sin, places)", 23, cos=noise(5, 4),
         sin=noise(5, 4, seed=1), places=[[4, 0, 2]]),
    case("old-attributes", IMAGE, """y1 = Clip<min=-0.2>(x); y2 = Slice<starts=[1], ends=[-1], axes=[3]>(x);
         y3 = Pad<pads=[0,0,1,2,0,0,0,1], value=3.0>(x); y4, y5 = Split<axis=1, split=[1,3]>(x); y6 = Softmax(x);
         y7, i = TopK<k=2>(x); y8 = Upsample(x, s); y9 = Hardmax<axis=2>(x)""", 9, s=[1.0, 1.0, 2.0, 1.5]),
    case("resize-10-grows-and-shrinks", IMAGE, "y = Resize(x, s)", 10, s=[1.0, 1.0, 0.6, 1.7]),
    case("resize-policies", IMAGE, """y1 = Resize<axes=[3,2], keep_aspect_ratio_policy="not_larger">(x, , , size);
         y2 = Resize<axes=[3,2], keep_aspect_ratio_policy="not_smaller", mode="linear">(x, , , size)""", 18, size=[9,
         11]),
    case("resize-antialias-at-the-edge", IMAGE, 'y = Resize<mode="linear", antialias=1, exclude_outside=1>(x, , s)', 18,
         s=[1.0, 1.0, 0.5, 0.5]),
    case("backward-slices", IMAGE, "y1 = Slice(x, early, far, axis, step); y2 = Slice(x, step, end, axis, step)",
         early=[-20], far=[-30], end=[2**63 - 1], axis=[3], step=[-2]),
    case("dynamic-movement", "float[n,4,m] x", """y1 = Reshape(x, flat); y2, y3, y4 = Split<axis=2, num_outputs=3>(t);
         t = Tile(x, three); y5 = CenterCropPad<axes=[1,2]>(x, size); y6 = Trilu<upper=0>(x, k);
         y7 = Flatten<axis=3>(x);
         i = Shape<start=-2>(x)""", 18, flat=[0, -1], three=[1, 1, 3], size=[7, 1], k=-1),
    case("space-to-depth-by-channel", "float[1,3,4,6] x", 'y = SpaceToDepth<blocksize=2, mode="CRD">(x)', 28),
    case("reductions", IMAGE, """y1 = ReduceL1(x, axes); y2 = ReduceL2<keepdims=0>(x, axes); y3 = ReduceLogSumExp(x);
         y4 = ReduceSumSquare(x, axes); i = ArgMax<axis=2, select_last_index=1>(r); r = Round(x);
         y5 = CumProd<reverse=1, exclusive=1>(x, axis)""", 26, axes=[-1, 1], axis=3),
    case("indexing", "float[3,4] x", """y1 = Gather<axis=1>(x, k); y2 = GatherElements<axis=1>(x, k);
         y3 = ReverseSequence<batch_axis=0, time_axis=1>(x, lengths); y4 = Compress<axis=1>(x, mask);
         h = OneHot(k, depth, values); y5 = MatMul(h, v); v = ReduceSum<keepdims=0>(x, first)""",
         k=[[0, -1], [2, 1], [-3, 3]], lengths=[4, 1, 3], mask=[True, False, True], depth=4, values=[0.5, 2.0],
         first=[0]),
    case("unique", "float[9] x", """m = Mul(x, three); r = Round(m); y1, i1, i2, i3 = Unique(r);
         y2, i4, i5, i6 = Unique<sorted=0>(r)""", three=3.0),
    case("tensor-scatter", "float[2,3,5,4] x, float[2,3,2,4] u", 'y = TensorScatter<mode="circular">(x, u, k)', 24,
         k=[1, 4]),
    case("auto-pads", IMAGE, """y1 = Conv<auto_pad="SAME_LOWER", strides=[2,2]>(x, w);
         y2 = ConvTranspose<auto_pad="SAME_UPPER", strides=[2,2], group=2>(x, w);
         y3 = ConvTranspose<output_shape=[12,15], strides=[2,2]>(x, w);
         y4 = AveragePool<auto_pad="SAME_LOWER", kernel_shape=[2,2], count_include_pad=1>(x)""", w=noise(4, 4, 3, 4)),
    case("pools", IMAGE, """y1, i1 = MaxPool<kernel_shape=[2,3], strides=[2,2], pads=[1,1,0,1], storage_order=1>(x);
         p, i2 = MaxPool<kernel_shape=[2,2], strides=[2,2]>(x);
         y2 = MaxUnpool<kernel_shape=[2,2], strides=[2,2]>(p, i2, size);
         y3 = LpPool<kernel_shape=[3,2], p=3, strides=[2,2], ceil_mode=1>(x);
         y4 = GlobalLpPool(x)""", 18, size=[2, 4, 6, 7]),
    *(case(f"padded-average-rounds-up-{opset}", IMAGE,
           "y = AveragePool<kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1], ceil_mode=1, count_include_pad=1>(x)",
         opset)
      for opset in (13, 19)),
    case("same-padding-as-onnx-runtime-has-it", "float[2,4,10,7] x", """
         y1 = MaxPool<auto_pad="SAME_UPPER", kernel_shape=[3,2], dilations=[2,3], strides=[2,1]>(x);
         y2 = AveragePool<auto_pad="SAME_LOWER", kernel_shape=[2,2], dilations=[3,2], strides=[2,2], ceil_mode=1>(x);
         y3 = AveragePool<auto_pad="SAME_UPPER", kernel_shape=[2,1], strides=[5,4]>(x);
         y4 = LpPool<auto_pad="SAME_LOWER", kernel_shape=[2,1], strides=[5,4]>(x);
         y5 = Conv<auto_pad="SAME_UPPER", strides=[5,7]>(x, w)""", 19, w=noise(3, 4, 2, 1)),
    case("old-mean-variance-norm", IMAGE, """y1 = MeanVarianceNormalization<normalize_variance=0>(x);
         y2 = MeanVarianceNormalization<across_channels=1>(x)""", 8),
    case("rounding-by-a-large-bias", "float[4,16] x", "m = MatMul(x, w); a = Add(m, large); y = Sub(a, large)",
         w=noise(16, 3), large=1.5 * 2**23),
    case("columns-to-image", "float[2,8,12] x", "y = Col2Im<pads=[1,0,0,1], strides=[1,2]>(x, size, block)", 18,
         size=[4, 5], block=[2, 2]),
    case("norms", IMAGE, """y1 = GroupNormalization<num_groups=2>(x, c, c);
         y2, y3, y4 = LayerNormalization<axis=2>(x, w);
         y5 = LpNormalization<p=1>(x); y6 = MeanVarianceNormalization<axes=[0,3]>(x);
         y7 = RMSNormalization<axis=2>(x, w);
         y8 = LRN<size=3, alpha=0.5>(x)""", 23, c=noise(4), w=noise(6, 7)),
    case("products", "float[3,4] x, float[4] v", """y1 = MatMul(x, v); y2 = MatMul(v, v);
         y3 = Gemm<transA=1, alpha=0.5, beta=2.0>(x, w, c); y4 = Gemm<transB=1>(x, x, d)""",
         w=noise(3, 2), c=noise(4, 1), d=noise(3)),
    case("recurrent-activations", "float[3,2,4] x", """y = GRU<hidden_size=2, activations=["HardSigmoid", "LeakyRelu"],
         activation_alpha=[0.3, 0.1], activation_beta=[0.4]>(x, w, r)""", w=noise(1, 6, 4), r=noise(1, 6, 2)),
    case("signals", "float[1,40,1] x", """w = HannWindow(n); y1 = STFT<onesided=1>(x, step, w); y2 = DFT<axis=1>(x, n);
         m = MelWeightMatrix(step, n, rate, low, high); s = ReduceSum<keepdims=0>(x); y3 = Add(m, s)""",
         n=16, step=5, rate=8000, low=100.0, high=4000.0),
    case("affine-grid", "float[2,2,3] x", "y1 = AffineGrid(x, size); y2 = AffineGrid<align_corners=1>(x, size)", 20,
         size=[2, 1, 3, 4]),
    case("attention", "float[2,3,16] q, float[2,3,8] k, float[2,2,4,4] p",
         "y1, y2, y3 = Attention<q_num_heads=4, kv_num_heads=2, is_causal=1>(q, k, k, m, p, p)", 23, m=noise(3, 7)),
    case("sequences", "float[2,5] x", """s = SplitToSequence<axis=1>(x, two); t = SequenceErase(s, first);
         u = SequenceInsert(t, x, first); y1 = ConcatFromSequence<axis=1>(u); y2 = SequenceAt(u, last);
         i = SequenceLength(u);
         o = Optional(x); y3 = OptionalGetElement(o)""", 18, two=2, first=0, last=-1),
]

QUANTIZED = [
    case("long-integer-product", "float[2,700] x", """q, s, z = DynamicQuantizeLinear(x);
         j = MatMulInteger(q, w, , t)""",
         w=noise(700, 3, dtype="uint8", low=200, high=256), t=np.array([1, 2, 3], np.uint8)),
    case("integer-convolution", IMAGE, "q = QuantizeLinear(x, s, z); j = ConvInteger<pads=[1,1,1,1]>(q, w, z)",
         s=0.25, z=np.uint8(9), w=uint8(3, 4, 3, 3)),
    case("blocks", "float[3,10] x", "d = DequantizeLinear<axis=0, block_size=4>(w, s, z); y = MatMul(x, d)", 21,
         w=int8(10, 2), s=scales(3, 2), z=int8(3, 2)),
    case("qlinear", IMAGE, """q = QuantizeLinear(x, s, z); c = QLinearConv(q, s, z, w, ws, wz, t, u, offset);
         a = com.microsoft.QLinearAdd(c, t, u, q, s, z, t, u); m = com.microsoft.QLinearMul(a, t, u, q, s, z, t, u);
         r = com.microsoft.QLinearLeakyRelu<alpha=0.2>(m, t, u, t, u);
         k = com.microsoft.QLinearConcat<axis=1>(t, u, r, t, u, q, s, z);
         p = com.microsoft.QLinearAveragePool<kernel_shape=[2,2]>(k, t, u, s, z); y = DequantizeLinear(p, s, z)""",
         tolerance=0.04, w=int8(4, 4, 1, 1), ws=scales(4), wz=np.zeros(4, np.int8), offset=int32([900, -500, 0, 70]),
         **LINEAR),
    case("qgemm", "float[3,8] x", """q = QuantizeLinear(x, s, z);
         g = com.microsoft.QGemm<transB=1>(q, s, z, w, ws, wz, c, t, u);
         m = com.microsoft.QLinearSoftmax<opset=13>(g, t, u, unit, none); y = DequantizeLinear(m, unit, none)""",
         tolerance=0.03, w=int8(4, 8), ws=scales(4), wz=np.zeros(4, np.int8), c=int32([900, -500, 0, 70]), unit=1 / 256,
         none=np.uint8(0), **LINEAR),
    # These two become layers that round their input in LiteRT's way, and so may differ by one 8-bit step.
    case("dynamic-products", TOKENS, """y1 = com.microsoft.DynamicQuantizeMatMul(x, w, ws, wz, c);
         q, s, z = DynamicQuantizeLinear(x); y2 = com.microsoft.MatMulIntegerToFloat(q, w, s, ws, z, wz, c)""",
         w=int8(8, 3), ws=scales(3), wz=int8(3, low=-3, high=3), c=noise(3), tolerance=1 / 127),
    case("dynamic-lstm", "float[3,2,4] x", """y = com.microsoft.DynamicQuantizeLSTM<hidden_size=2,
         direction="bidirectional">(
         x, w, r, , , , , , s, z, t, u)""", w=int8(2, 4, 8), r=int8(2, 2, 8), s=scales(2, 8),
         z=np.zeros((2, 8), np.int8), t=scales(2), u=np.zeros(2, np.int8), tolerance=1 / 127),
    case("n-bit-weights", "float[2,3,40] x", """y1 = com.microsoft.MatMulNBits<K=40, N=5, bits=4, block_size=16>(x, w,
         s);
         y2 = com.microsoft.MatMulNBits<K=40, N=5, bits=4, block_size=16>(x, w, s, z, , c)""",
         w=uint8(5, 3, 8), s=scales(15), z=uint8(10), c=noise(5)),
    case("more-integer-ops", "float[1,2,4,4] x", """q = com.microsoft.QuantizeLinear(x, s, z);
         c = com.microsoft.QLinearConv(q, s, z, w, s, z, t, u); y1 = com.microsoft.DequantizeLinear(c, t, u);
         g = com.microsoft.QLinearGlobalAveragePool(q, s, z, s, z); y2 = DequantizeLinear(g, s, z);
         h = com.microsoft.QLinearSigmoid(q, s, z, s, z); y3 = DequantizeLinear(h, s, z);
         m = QLinearMatMul(q, s, z, q, s, z, t, u); y4 = DequantizeLinear(m, t, u); above = Greater(x, s);
         p = com.microsoft.QLinearWhere(above, q, s, z, h, s, z, t, u); y5 = DequantizeLinear(p, t, u);
         n = com.microsoft.NhwcMaxPool<kernel_shape=[2,2]>(q); y6 = DequantizeLinear(n, s, z)""", tolerance=0.05,
         w=uint8(3, 2, 2, 2), **LINEAR),
    case("codebook-weights", "float[2,3,21] x", """y1 = com.microsoft.MatMulBnb4<K=21, N=5, block_size=16,
         quant_type=0>(x, w, s); y2 = com.microsoft.MatMulBnb4<K=21, N=5, block_size=16, quant_type=1>(x, w, s)""",
         w=uint8(53), s=scales(7)),
    case("n-bit-table", "int64[2,3] k", "y = com.microsoft.GatherBlockQuantized<block_size=16>(w, k, s, z)",
         w=uint8(4, 16), s=scales(4, 2), z=uint8(4, 1)),
]

TABLES = {"cos": noise(12, 8), "sin": noise(12, 8, seed=1)}
OPTIMISED = [
    case("fused-layers", "float[2,4,3,3] x", """y1 = com.microsoft.FusedConv<activation="Clip",
         activation_params=[-0.5, 0.7]>(x, w, c, x); f = Flatten<axis=3>(x);
         y2 = com.microsoft.FusedGemm<activation="LeakyRelu", activation_alpha=0.3>(f, m, d);
         y3 = com.microsoft.FusedMatMul<transA=1, alpha=0.5>(x, x); y4 = com.microsoft.BiasGelu(x, d);
         y5 = com.microsoft.FastGelu(x, d); y6 = com.microsoft.QuickGelu(x)""",
         w=noise(4, 4, 1, 1), c=noise(4), m=noise(3, 3), d=noise(3)),
    case("skip-norms", TOKENS, """r = Relu(x); y1, , , y2 = com.microsoft.SkipLayerNormalization(x, r, g, c, d);
         y3 = com.microsoft.SkipSimplifiedLayerNormalization<epsilon=0.01>(x, r, g, d)""",
         g=noise(8), c=noise(8, seed=1), d=noise(8, seed=2)),
    case("embeddings", "int32[2,3] k", "y, j = com.microsoft.EmbedLayerNormalization(k, k, w, p, t, g, g, m)",
         w=noise(4, 8), p=noise(5, 8), t=noise(4, 8, seed=1), g=noise(8), m=int32([[1, 1, 0], [1, 0, 0]])),
    case("quantized-embeddings", "int32[2,3] k", """y, j = com.microsoft.QEmbedLayerNormalization(k, k, w, p, t, g, g,
         m, s, r, s, r, s, z, u, z, u, z)""", w=uint8(4, 8), p=uint8(5, 8), t=uint8(6, 8), g=uint8(8),
         m=int32([[1, 1, 0], [1, 0, 0]]), s=0.01, r=0.02, z=np.uint8(128), u=np.uint8(100)),
    case("projected-attention", TOKENS, """y1 = com.microsoft.Attention<num_heads=2>(x, w, c, lengths);
         y2, y3 = com.microsoft.Attention<num_heads=2, unidirectional=1>(x, w, c, flags, past)""",
         w=noise(8, 24), c=noise(24), lengths=int32([3, 5]), flags=int32([[1] * 7, [1, 0, 1, 1, 1, 0, 1]]),
         past=noise(2, 2, 2, 2, 4)),
    case("quantized-attention", TOKENS, """q = QuantizeLinear(x, s, z);
         y = com.microsoft.QAttention<num_heads=2>(q, w, c, s, t, lengths, z)""",
         w=int8(8, 24), c=noise(24), s=2.0**-7, z=np.uint8(128), t=scales(24), lengths=int32([3, 5])),
    case("multi-head-attention", "float[2,5,8] x, float[2,3,8] k",
         "y1, y2, y3 = com.microsoft.MultiHeadAttention<num_heads=2>(x, k, k, c, flags, a, past, past)",
         c=noise(24), flags=int32([[1] * 5, [1, 0, 1, 1, 0]]), a=noise(1, 2, 5, 5), past=noise(2, 2, 2, 4)),
    case("rotary", "float[1,3,32] x", """y1 = com.microsoft.RotaryEmbedding(x, first, cos, sin);
         y2 = com.microsoft.RotaryEmbedding<interleaved=1>(x, all, cos, sin)""", first=[4], all=[[5, 0, 2]], **TABLES),
    case("group-query-prompt", "float[2,3,128] x", """y1, y2, y3 = com.microsoft.GroupQueryAttention<num_heads=4,
         kv_num_heads=2, do_rotary=1>(x, , , , , last, total, cos, sin)""", last=int32([2, 2]), total=np.int32(3),
         **TABLES),
    case("group-query-step", "float[2,1,32] q, float[2,1,16] k, float[2,1,4,16] p",
         """y1, y2, y3 = com.microsoft.GroupQueryAttention<num_heads=2, kv_num_heads=1, do_rotary=1,
         local_window_size=3>(
         q, k, k, p, p, last, total, cos, sin)""", last=int32([4, 2]), total=np.int32(5), **TABLES),
]
# fmt: on


@pytest.mark.parametrize(("model", "tolerance"), STANDARD + QUANTIZED + OPTIMISED)
def test_respelling(ferry, model, tolerance):
    ferry.check(model, "tflite", tolerance=tolerance)


@pytest.mark.parametrize(("model", "tolerance"), STANDARD + QUANTIZED)
def test_oldest_opset(ferry, model, tolerance):
    ferry.check(model, "onnx", "--opset", "13", tolerance=tolerance)


HEADS = "float[2,2,3,4] q, float[2,2,5,4] k, float[2,2,5,4] v"
HEAD_INPUTS = {"q": noise(2, 2, 3, 4), "k": noise(2, 2, 5, 4), "v": noise(2, 2, 5, 4, seed=1)}


@pytest.mark.parametrize(
    ("more", "call", "feed"),
    [
        ("", "Attention<left_window_size=1, right_window_size=1>(q, k, v)", {}),
        ("", "Attention<left_window_size=1, is_causal=1>(q, k, v)", {}),
        (", int64[2] n", "Attention<is_causal=1>(q, k, v, , , , n)", {"n": np.array([4, 2])}),
        (", int64[2] n", "Attention<left_window_size=0>(q, k, v, , , , n)", {"n": np.array([5, 3])}),
    ],
)
@pytest.mark.may_be_refused_by("ncnn")
def test_attention_masks(ferry, target, more, call, feed):
    model = onnx_model(f"({HEADS}{more}) => (float[2,2,3,4] y) {{ y = {call} }}", 25)
    ferry.check(model, target, inputs=HEAD_INPUTS | feed)


@pytest.mark.parametrize("opset", [23, 25])
def test_attention_rows_without_keys(ferry, target, opset):
    model = onnx_model(f"({HEADS}, float[3,5] m) => (float[2,2,3,4] y) {{ y = Attention(q, k, v, m) }}", opset)
    mask = np.float32([[-np.inf] * 5, [0, -np.inf, 1, 0, 0], [np.finfo("float32").min] * 5])
    ferry.check(model, target, inputs=HEAD_INPUTS | {"m": mask})


def test_unidirectional_attention_with_more_keys_than_queries(ferry):
    graph = """(float[1,3,4] q, float[1,5,4] k) => (float[1,3,4] y) {
        y = com.microsoft.MultiHeadAttention<num_heads=2, unidirectional=1>(q, k, k)
    }"""
    ferry.check(onnx_model(graph, domains=MICROSOFT), "tflite")


@pytest.mark.may_be_refused_by("ncnn")
def test_shifts_out_of_range(ferry, target):
    graph = """(int32[6] x, int32[6] by) => (int32[6] left, int32[6] right) {
        left = BitShift<direction="LEFT">(x, by)  right = BitShift<direction="RIGHT">(x, by)
    }"""
    inputs = {"x": int32([7, -7, 5, -5, 9, -9]), "by": int32([-1, -1, 32, 40, 2, 2])}
    ferry.check(onnx_model(graph, 28), target, inputs=inputs)


def test_newest_ops(ferry):
    graph = "(float[5] x, float[5] v) => (float[5] y, int32[5] bits) { y = SwiGLU(x, v)  bits = BitCast<to=6>(x) }"
    x, v = noise(5), noise(5, seed=1)
    expected = {"y": x / (1 + np.exp(-x)) * v, "bits": x.view(np.int32)}
    ferry.check(onnx_model(graph, 28), "tflite", inputs={"x": x, "v": v}, expected=expected)


def test_a_seed_is_kept_or_refused(ferry):
    model = onnx_model("(float[4] x) => (float[4] y) { y = RandomUniformLike<seed=3.0>(x) }")
    ferry.check(model, "onnx")
    assert "seed" in ferry.refuse(model, "tflite")


def test_random_numbers_have_their_distribution(ferry):
    model = onnx_model(
        "(float[n] x) => (float[n] y, float[n] z) {"
        "y = RandomNormalLike<mean=2.0, scale=3.0>(x) z = RandomUniformLike<low=1.0, high=5.0>(x) }"
    )
    normal, uniform = ferry.run(ferry.convert(model, "tflite"), {"x": noise(100_000)}).samples[0]
    np.testing.assert_allclose([normal.mean(), normal.std(), uniform.min(), uniform.max()], [2, 3, 1, 5], atol=0.1)


def test_random_numbers_of_a_given_shape(ferry):
    model = onnx_model("""(float[50000] x) => (float[50000] a, float[50000] b, float[50000] c) {
        a = RandomNormal<shape=[50000], mean=1.0>()  b = RandomUniform<shape=[50000], high=4.0>()  c = Bernoulli(x)
    }""")
    results = ferry.run(ferry.convert(model, "tflite"), {"x": np.full(50000, 0.3, np.float32)}).samples[0]
    np.testing.assert_allclose([result.mean() for result in results], [1, 2, 0.3], atol=0.05)


def test_shape_that_arrives_at_run_time(ferry):
    model = onnx_model("(float[2,3,4] x, int64[4] shape) => (float[a,b,c,d] y) { y = Reshape(x, shape) }")
    shapes = [[2, 0, 1, -1], [-1, 2, 0, 3], [4, 3, 2, 1]]
    ferry.check(model, "tflite", inputs=[{"x": noise(2, 3, 4), "shape": np.array(shape)} for shape in shapes])


def test_sizes_computed_in_floats_leave_the_others_known(ferry):
    model = onnx_model(
        """(float[1,3,h,w] x) => (float[1,2,a,b] y) {
            front = Shape<end=2>(x)
            back = Shape<start=2>(x)
            real = Cast<to=1>(back)
            scaled = Mul(real, factor)
            whole = Cast<to=7>(scaled)
            sizes = Concat<axis=0>(front, whole)
            r = Resize<mode="linear">(x, , , sizes)
            y = Conv(r, k)
        }""",
        factor=1.7,
        k=noise(2, 3, 1, 1),
    )
    assert "RESIZE_BILINEAR" in ferry.check(model, "tflite").report["ops"]

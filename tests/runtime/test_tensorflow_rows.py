"""Every op that TensorFlow still runs, against TensorFlow itself. Each output is named after the op that it checks."""

import inspect

import numpy as np
import pytest

from harness import noise

tf = pytest.importorskip("tensorflow")


i32, i64, f32 = np.int32, np.int64, np.float32


class Ops:
    """`g.Add(x, y)` adds a raw op, with every attribute written out. `g.input(array)` adds a placeholder."""

    def __init__(self):
        self.feed = {}

    def input(self, array):
        name = f"x{len(self.feed)}"
        self.feed[name] = array = np.asarray(array)
        return tf.compat.v1.placeholder(array.dtype, array.shape, name)

    def __getattr__(self, op):
        function = getattr(tf.raw_ops, op)
        names = inspect.signature(function).parameters  # the inputs come first, but only keywords are taken
        return lambda *inputs, **more: function(**dict(zip(names, inputs, strict=False)), **more)

    def each(self, ops, *inputs, **attributes):
        return [getattr(self, op)(*inputs, **attributes) for op in ops.split()]


def elementwise(g):
    x, y, positive = g.input(noise(3, 4) * 3), g.input(noise(4, seed=1) * 2), g.input(noise(3, 4, low=1, high=3))
    yield g.each("Abs Neg Sign Floor Ceil Round Rint Square Exp Sin Cos Tan Atan Sinh Cosh Tanh Asinh Erf Erfc", x)
    yield g.each("Expm1 Sigmoid Softplus Softsign Elu Selu Relu Relu6 LeakyRelu L2Loss ZerosLike OnesLike", x)
    yield g.each("Sqrt Rsqrt Reciprocal Inv Log Log1p Acosh", positive)
    yield g.each("Asin Acos Atanh", x / 4)
    yield g.each("IsNan IsInf IsFinite", g.input(f32([1, np.nan, -np.inf])))
    yield g.each("Add AddV2 Sub Mul Div RealDiv FloorDiv FloorMod Mod TruncateMod TruncateDiv", x, y)
    yield g.each("Minimum Maximum SquaredDifference Atan2", x, y)
    whole, others = g.Round(x), g.Round(y)
    yield g.each("Equal NotEqual Less LessEqual Greater GreaterEqual DivNoNan MulNoNan", whole, others)
    yield g.each("Xdivy Xlogy Xlog1py", whole, positive)
    yield g.Pow(positive, y), g.ClipByValue(x, -1.0, 0.5), g.AddN([x, positive, x])
    yield g.AccumulateNV2([x, positive], shape=[3, 4])
    yield g.LogicalNot(x > 0), g.each("LogicalAnd LogicalOr", x > 0, y > 0)
    yield g.Select(x[:, 0] > 0, x, positive), g.SelectV2(y > 0, x, 1.0)
    yield g.Cast(x, DstT=tf.int32), g.Cast(whole, DstT=tf.bool), g.Bitcast(x, type=tf.int32)


def integers(g):
    x, y = g.input(i32([7, -7, 100, -100, 0, 5])), g.input(i32([2, 2, -3, -7, 5, 5]))
    yield g.each("Div FloorDiv FloorMod Mod TruncateMod TruncateDiv BitwiseAnd BitwiseOr BitwiseXor", x, y)
    yield g.each("LeftShift RightShift", x, g.input(i32([1, 1, -3, 40, 32, 31])))
    yield g.each("Invert Abs Sign", x), g.Mean(x[1:5], 0), g.Pow(x, g.Abs(y) % 4)


def reductions(g):
    x = g.input(noise(2, 3, 4))
    yield g.each("Sum Mean Prod Min Max EuclideanNorm", x, [0, -1], keep_dims=True), g.each("All Any", x > -0.5, 1)
    yield g.each("ArgMax ArgMin", g.Round(x), 1), g.each("Softmax LogSoftmax", x)
    yield g.each("Cumsum Cumprod", x, 1, exclusive=True, reverse=True), g.TopKV2(x, 2)


def shapes(g):
    x, image = g.input(noise(2, 3, 4)), g.input(noise(4, 4, 6, 4))
    yield g.each("Shape Size Rank", x), g.ShapeN([x, image], out_type=tf.int64)
    yield g.BroadcastArgs([2, 1], [3]), g.BroadcastGradientArgs([2, 1], [3])
    yield g.Reshape(x, [4, -1]), g.Squeeze(x[:1]), g.ExpandDims(x, -1), g.Transpose(x, [2, 0, 1])
    yield g.BroadcastTo(x, [2, 2, 3, 4]), g.Tile(x, [1, 2, 2]), g.Fill([2, 3], x[0, 0, 0])
    yield g.Empty([2], dtype=tf.float32, init=True), g.Range(0.5, 3.0, 0.75), g.LinSpace(x[0, 0, 0], 2.0, 4)
    yield g.Concat(1, [x, x]), g.ConcatV2([x, -x], -1), g.Pack([x, -x], axis=2)
    yield g.ParallelConcat([x[:1], x[1:]], shape=[2, 3, 4])
    yield g.Split(2, x, num_split=2), g.SplitV(x, [1, -1], 1, num_split=2), g.Unpack(x, num=3, axis=-2)
    yield g.Slice(x, [1, 0, 1], [1, -1, 2]), x[::-1, None, 1, ..., 1:-1]
    yield g.TensorStridedSliceUpdate(x, [0, 1], [2, 3], [1, 1], -x[:, :2])
    yield g.ReverseV2(x, [0, -1]), g.Roll(x, [-5], [2])
    pads = [[0, 1], [2, 0], [1, 3]]
    yield g.Pad(x, pads), g.PadV2(x, pads, 7.0), g.MirrorPad(x, pads, mode="REFLECT")
    yield g.each("SpaceToBatch BatchToSpace", image, [[1, 1], [0, 2]], block_size=2)
    yield g.each("SpaceToBatchND BatchToSpaceND", image, [2, 2], [[1, 1], [0, 2]])
    yield g.each("DepthToSpace SpaceToDepth", image, block_size=2)


def indexing(g):
    x, rows, pairs = g.input(noise(4, 3)), g.input(noise(2, 3)), g.input(i32([[3, 1], [0, 2]]))
    places = g.input(i32([[2], [0]]))
    yield g.Gather(x, pairs), g.GatherV2(x, [2, 0], 1), g.GatherNd(x, pairs), g.ScatterNd(places, rows, [4, 3])
    yield g.each("TensorScatterUpdate TensorScatterAdd TensorScatterSub", x, places, rows)
    yield g.each("TensorScatterMin TensorScatterMax", x, places, rows)
    yield g.SparseToDense(pairs[::-1], [4, 3], rows[0, :2], 9.0), g.OneHot(pairs - 1, 3, 2.0, -1.0, axis=1)
    yield g.Where(x > 0), g.ReverseSequence(x, i64([1, 3, 2, 0]), seq_dim=1)
    yield g.each("UnsortedSegmentSum UnsortedSegmentProd UnsortedSegmentMin UnsortedSegmentMax", x, [1, -1, 0, 1], 2)
    yield g.each("SegmentSum SegmentMean SegmentProd SegmentMin SegmentMax", x, [0, 0, 2, 2])
    yield g.MatrixBandPart(x, 1, 0), g.MatrixDiag(x), g.each("MatrixDiagV2 MatrixDiagV3", x, 0, -1, -1, 5.0)
    yield g.MatrixSetDiag(x, rows[0]), g.each("MatrixSetDiagV2 MatrixSetDiagV3", x, rows[0], 0)
    yield g.MatrixDiagPart(x), g.each("MatrixDiagPartV2 MatrixDiagPartV3", x, 0, 0.0)
    yield g.InvertPermutation(g.input(i32([2, 0, 1]))), g.ListDiff([3, 1, 4, 5], [1, 5])
    yield g.each("LowerBound UpperBound", f32([[-1, 0, 0, 1]] * 2), g.Round(rows))
    yield g.Bucketize(g.Round(x), boundaries=[-1, 0, 0.5])


def bad_indices(g):
    x, ignore = g.input(noise(4, 3)), {"bad_indices_policy": "IGNORE"}
    pairs, rows = g.input(i32([[3, 1], [4, 0], [0, -1], [1, 3]])), g.input(i32([[-1], [1], [7], [3]]))
    yield g.GatherNd(x, pairs, **ignore), g.GatherNd(x, rows, **ignore), g.ScatterNd(rows, x, [4, 3], **ignore)
    for op in ("Update", "Add", "Sub", "Min", "Max"):
        yield getattr(g, f"TensorScatter{op}")(x, pairs, 3 * x[:, 0], **ignore)


def layers(g):
    x, volume, scale = g.input(noise(2, 5, 6, 4)), g.input(noise(1, 4, 5, 6, 2)), noise(4, low=1, high=2)
    same, same3 = {"strides": [1, 2, 2, 1], "padding": "SAME"}, {"strides": [1, 2, 1, 2, 1], "padding": "SAME"}
    yield g.each("Conv2D DepthwiseConv2dNative", x, noise(3, 2, 4, 2), **same), g.Conv2D(x, noise(2, 2, 2, 6), **same)
    yield g.Conv2D(x, noise(2, 2, 4, 3), strides=[1] * 4, padding="SAME", dilations=[1, 2, 3, 1])
    yield g.Conv3D(volume, noise(2, 3, 3, 2, 3), **same3)
    yield g.Conv2DBackpropInput([2, 9, 12, 3], noise(3, 3, 3, 4), x, **same)
    yield g.DepthwiseConv2dNativeBackpropInput([2, 9, 12, 2], noise(3, 3, 2, 2), x, **same)
    yield g.Conv3DBackpropInputV2([1, 8, 5, 11, 3], noise(2, 3, 3, 3, 2), volume, **same3)
    yield g.each("MaxPool AvgPool", x, ksize=[1, 3, 2, 1], **same)
    yield g.MaxPoolV2(x, [1, 2, 2, 1], [1, 1, 2, 1], padding="VALID")
    yield g.each("MaxPool3D AvgPool3D", volume, ksize=[1, 2, 3, 2, 1], **same3)
    yield g.MatMul(x[0, 0], x[1, 0], transpose_a=True), g.each("BatchMatMul BatchMatMulV2", x, x, adj_y=True)
    yield g.BatchMatMulV3(x, noise(4, 3), Tout=tf.float32), g.Einsum([x, x[0]], equation="abcd,bce->aed")
    yield g.each("BiasAdd BiasAddV1", x, scale), g.LRN(x, depth_radius=1, alpha=0.5, beta=0.75)
    for op in ("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"):
        yield getattr(g, op)(x, scale, -scale, scale / 2, scale, is_training=False)[0]
    yield g.FusedBatchNormV3(x, scale, -scale, f32([]), f32([]))[0]


def images(g):
    x = g.input(noise(2, 5, 7, 3))
    for mode in ({}, {"align_corners": True}, {"half_pixel_centers": True}):
        for size in ([8, 9], [3, 4]):
            yield g.each("ResizeBilinear ResizeNearestNeighbor ResizeBicubic", x, size, **mode)
    yield g.ResizeArea(x, [3, 9]), g.ResizeArea(x, [3, 4], align_corners=True)
    for kernel in ("lanczos1", "lanczos3", "lanczos5", "gaussian", "box", "triangle", "keyscubic", "mitchellcubic"):
        yield g.ScaleAndTranslate(x, [4, 9], [0.7, 1.3], [0.2, -0.4], kernel_type=kernel)
    boxes = g.input(f32([[0.1, 0.2, 0.9, 0.7], [0.8, -0.3, 0.1, 1.2]]))
    for method in ("bilinear", "nearest"):
        yield g.CropAndResize(x, boxes, [1, 0], [3, 4], method=method, extrapolation_value=2)
    yield g.ExtractImagePatches(x, ksizes=[1, 2, 3, 1], strides=[1, 2, 2, 1], rates=[1, 2, 1, 1], padding="SAME")


def detection(g):
    corners = noise(12, 2, low=0, high=0.6)
    boxes, scores = g.input(np.hstack([corners, corners + f32(0.5)])), g.input(noise(12, low=0, high=1))
    yield g.NonMaxSuppression(boxes, scores, 5, iou_threshold=0.3), g.NonMaxSuppressionV2(boxes, scores, 5, 0.3)
    yield g.NonMaxSuppressionV3(boxes, scores, 9, 0.4, 0.3)
    yield g.NonMaxSuppressionV4(boxes, scores, 9, 0.4, 0.3, pad_to_max_output_size=True)
    yield g.NonMaxSuppressionV5(boxes, scores, 9, 0.4, 0.3, 0.0), g.NonMaxSuppressionV5(boxes, scores, 9, 0.4, 0.3, 0.5)
    by_class = g.input(noise(1, 12, 2, low=0, high=1))
    yield g.CombinedNonMaxSuppression(boxes[None, :, None], by_class, 3, 8, 0.4, 0.2)


def signals(g):
    x = g.input(noise(2, 4, 6))
    z = g.Complex(x, g.input(noise(2, 4, 6, seed=1)))
    yield g.each("Real Imag ComplexAbs Angle", z)
    for result in [*g.each("Conj FFT IFFT FFT2D IFFT2D FFT3D IFFT3D Exp Square", z), z * z[::-1], z / z[::-1]]:
        yield g.Real(result), g.Imag(result)
    for suffix, lengths in (("", [4]), ("2D", [4, 4]), ("3D", [2, 4, 6])):
        spectrum = getattr(g, f"RFFT{suffix}")(x, lengths)
        yield g.Imag(spectrum), getattr(g, f"IRFFT{suffix}")(spectrum, lengths)


def rounding(g):
    """Many of these inputs lie halfway between two steps, or within float32's error of that."""
    halves = g.input(np.arange(-40, 40, dtype=f32).reshape(-1, 2) / 2)
    pixels = g.input(np.arange(-255, 255, dtype=f32).reshape(-1, 2) / 255)
    yield g.FakeQuantWithMinMaxArgs(halves, min=-8, max=7, num_bits=4), g.FakeQuantWithMinMaxVars(pixels, -1.0, 1.0)
    yield g.FakeQuantWithMinMaxVarsPerChannel(halves, [-127.0, 0.0], [127.0, 508.0], narrow_range=True)
    yield g.FakeQuantWithMinMaxVars(tf.constant(f32([0.5, 1.5, 2.5])), 0.0, 255.0) + halves[0, 0]
    for mode in ("HALF_TO_EVEN", "HALF_UP"):
        yield g.each(
            "QuantizeAndDequantizeV2 QuantizeAndDequantizeV4", halves, -128.0, 127.0, range_given=True, round_mode=mode
        )
    yield g.QuantizeAndDequantizeV3(halves, -8.0, 7.0, 4)
    stored = tf.constant(np.uint8([0, 3, 128, 255]), tf.quint8)
    for mode in ("MIN_COMBINED", "MIN_FIRST", "SCALED"):
        yield g.Dequantize(stored, -1.3, 2.0, mode=mode) + halves[0, 0]


def lists(g):
    x, shape, real = g.input(noise(3, 2)), [2], {"element_dtype": tf.float32}

    def stacked(items):
        return g.TensorListStack(items, shape, **real)

    whole, reserved = g.TensorListFromTensor(x, shape), g.TensorListReserve(shape, 3, **real)
    yield stacked(g.TensorListPushBack(g.EmptyTensorList(shape, -1, **real), x[1]))
    yield stacked(g.TensorListSetItem(reserved, 1, x[0])), stacked(g.TensorListResize(whole, 4))
    yield stacked(g.TensorListScatter(x, [2, 0, 1], shape)), stacked(g.TensorListScatterV2(x, [3, 0, 1], shape, 5))
    yield stacked(g.TensorListScatterIntoExistingList(whole, -x[:1], [1]))
    rest, last = g.TensorListPopBack(whole, shape, **real)
    yield stacked(rest), last, g.TensorListLength(rest), g.TensorListElementShape(whole, shape_type=tf.int32)
    yield g.TensorListGetItem(whole, 1, shape, **real), g.TensorListGather(whole, [2, 0], shape, **real)
    yield (
        g.TensorListConcat(whole, element_shape=[2], **real)[0],
        g.TensorListConcatV2(whole, shape, i64([]), **real)[0],
    )

    handle, flow = g.TensorArrayV3(3, dtype=tf.float32, clear_after_read=False)
    flow = g.TensorArrayWriteV3(handle, 1, x[0], g.TensorArrayScatterV3(handle, [2, 0], x[1:], flow))
    yield g.TensorArrayReadV3(handle, 2, flow, dtype=tf.float32), g.TensorArraySizeV3(handle, flow)
    yield g.TensorArrayGatherV3(handle, [1, 0], flow, dtype=tf.float32)
    yield g.TensorArrayConcatV3(handle, flow, dtype=tf.float32)[0]


def plumbing(g):
    x = g.input(noise(3, 2))
    yield g.each("Identity Snapshot StopGradient PreventGradient GuaranteeConst DeepCopy", x), g.IdentityN([x, -x])
    yield (
        g.DebugIdentity(x, tensor_name="x0:0"),
        g.DebugIdentityV2(x),
        g.DebugGradientIdentity(x),
        g.Print(x, [x], first_n=0),
    )
    yield g.each("CheckNumerics CheckNumericsV2", x, message="x")
    yield g.each("EnsureShape PlaceholderWithDefault", x, shape=[3, 2])


def references(g):
    x = g.input(noise(3, 2))
    writes = {
        "AssignAdd": [x],
        "AssignSub": [2 * x],
        "ScatterUpdate": [[2], x[:1]],
        "ScatterAdd": [[2, 2], x[:2]],
        "ScatterNdUpdate": [[[1, 1]], x[0, :1]],
        "StridedSliceAssign": [[1], [3], [1], x[:2]],
        "RefIdentity": [],
    }
    for op, operands in writes.items():
        variable = g.Assign(g.TemporaryVariable(shape=[3, 2], dtype=tf.float32, var_name=op), x)
        yield g.DestroyTemporaryVariable(getattr(g, op)(variable, *operands), var_name=op)


def control_flow(g):
    x = g.input(noise(3))
    for is_stateless in (True, False):

        def applying(function, is_stateless=is_stateless):
            return lambda: function(x) if is_stateless else g.Print(function(x), [x], first_n=0)

        yield tf.cond(x[0] > 0, applying(tf.sin), applying(tf.cos))
        yield tf.switch_case(tf.argmax(x, output_type=tf.int32), [applying(f) for f in (tf.sin, tf.cos, tf.exp)])
        step = applying(tf.exp)
        yield tf.while_loop(lambda y: tf.reduce_sum(y) < 9, lambda y, step=step: [y + step()], [x])


def categories(g):
    ids = g.input(i64([[3, 0, 3, 9], [1, 2**40, 1, 4]]))
    small, weights = g.input(i32([[3, 0, 3, 9], [1, 5, 1, 4]])), g.input(noise(2, 4))
    yield g.Bincount(small, 5, weights), g.Bincount(small, 5, i32([]))
    yield g.DenseBincount(small, 5, weights), g.DenseBincount(small[0], 5, i64([]))
    yield g.DenseBincount(ids, i64(5), f32([]), binary_output=True)
    starts, limits = g.input(i32([2, 5, 8, 0, 3])), g.input(i32([2, 8, 1, 3, 3]))
    yield g.RaggedRange(starts, limits, 2), g.RaggedRange(7, limits, g.input(i32([-2, 1, 1, -3, 1])), Tsplits=tf.int32)
    yield g.RaggedRange(0.5, g.input(f32([2, 0, 1.25])), 0.5)
    values, splits = g.input(noise(5, 2)), g.input(i32([0, 3, 3, 5]))
    for shape in (-1, [2, 2, -1], [4, 4, 2]):
        yield g.RaggedTensorToTensor(shape, values, f32([7, 8]), [splits], ["ROW_SPLITS"])


def tables(g):
    ids = g.input(i64([[3, -1, 7], [2**40 + 3, 2**30, 900]]))
    for keys, values in ((i64([7, 3, 5]), i64([1, 2, 3])), (i64([900, 2**30, -1, 8, 3]), noise(5))):
        types = {"key_dtype": tf.int64, "value_dtype": values.dtype}
        for make, fill, version in (
            (g.HashTable, g.InitializeTable, ""),
            (g.HashTableV2, g.InitializeTableV2, "V2"),
        ):
            table = make(**types)
            with tf.control_dependencies([fill(table, keys, values)]):
                yield getattr(g, f"LookupTableFind{version}")(table, ids, values.dtype.type(-1))
                yield getattr(g, f"LookupTableSize{version}")(table)


def pools_with_indices(g):
    x = g.input(np.round(noise(2, 5, 7, 3) * 2))
    yield g.MaxPoolWithArgmax(x, [1, 2, 2, 1], [1, 2, 2, 1], "VALID")
    yield g.MaxPoolWithArgmax(x, [1, 3, 2, 1], [1, 2, 1, 1], "SAME", include_batch_in_index=True)


def audio(g):
    x = g.input(noise(1000, 2))
    power = g.AudioSpectrogram(x, window_size=200, stride=160, magnitude_squared=True)
    yield power, g.AudioSpectrogram(x, window_size=64, stride=100), g.Mfcc(power, 16000)
    limits = {"lower_frequency_limit": 300, "upper_frequency_limit": 3500}
    yield g.Mfcc(power, g.input(i32(8000)), filterbank_channel_count=10, dct_coefficient_count=7, **limits)


FAMILIES = [elementwise, integers, reductions, shapes, indexing, bad_indices, layers, images, detection, signals]
FAMILIES += [rounding, lists, plumbing, references, control_flow]


def check(ferry, family, to, **options):
    g = Ops()
    with tf.Graph().as_default() as graph, tf.compat.v1.Session() as session:
        results = tf.nest.flatten(list(family(g)))
        outputs = {f"{y.op.type}_result{i}": y for i, y in enumerate(results)}
        outputs = {name: tf.identity(y, name) for name, y in outputs.items()}
        model = ferry.save(graph.as_graph_def().SerializeToString(), "pb")
        expected = session.run(outputs, {f"{name}:0": array for name, array in g.feed.items()})
    expected = {name: expected[name] for name in outputs}
    return ferry.check(model, to, "--outputs", ",".join(outputs), inputs=g.feed, expected=expected, **options)


@pytest.mark.parametrize("family", FAMILIES)
def test_ops(ferry, family):
    check(ferry, family, "onnx")


@pytest.mark.parametrize("family", [integers, bad_indices])
def test_edges_in_litert(ferry, family):
    check(ferry, family, "tflite")


WITH_WIDE_IDS = [pytest.param(family, marks=pytest.mark.not_for("mnn", "ncnn")) for family in (categories, tables)]


@pytest.mark.parametrize("family", [*WITH_WIDE_IDS, pools_with_indices, audio])
def test_formulas(ferry, target, family):
    check(ferry, family, target)


def test_tables_that_a_saved_model_fills_on_loading(ferry, target):
    class Module(tf.Module):
        def __init__(self):
            pairs = tf.lookup.KeyValueTensorInitializer(i64([4, 1, 9]), i64([1, 9, 2]))
            self.table = tf.lookup.StaticHashTable(pairs, 4)

        @tf.function(input_signature=[tf.TensorSpec([None], tf.int64, "x")])
        def follow(self, x):
            _, y = tf.while_loop(lambda i, y: i < 2, lambda i, y: (i + 1, self.table.lookup(y)), [0, x])
            return {"once": self.table.lookup(x), "twice": y}

    module = Module()
    tf.saved_model.save(module, ferry.folder / "saved", module.follow)
    x = i64([9, 4, 0, 1])
    expected = {name: y.numpy() for name, y in module.follow(x).items()}
    ferry.check(ferry.folder / "saved", target, inputs={"x": x}, expected=expected)


def test_a_table_that_can_change_is_refused(ferry):
    g = Ops()
    with tf.Graph().as_default() as graph:
        table = g.MutableHashTableV2(key_dtype=tf.int64, value_dtype=tf.int64)
        g.LookupTableImportV2(table, i64([1]), i64([2]))
        g.LookupTableFindV2(table, g.input(i64([1])), i64(0), name="y")
    model = ferry.save(graph.as_graph_def().SerializeToString(), "pb")
    assert "its table can change" in ferry.refuse(model, "onnx", "--outputs", "y")


def test_bfloat16_inside_a_model(ferry, target):
    def ratios(g):
        x = g.input(f32([1, -1.003, 1.005, 0.3, 1e-30, 7e20, -3.3e38]))
        yield g.Cast(g.Cast(x, DstT=tf.bfloat16), DstT=tf.float32) / x

    def layer(g):
        x = g.Cast(g.input(noise(3, 4)), DstT=tf.bfloat16)
        yield g.Cast(g.Relu(g.MatMul(x, tf.constant(noise(4, 5), tf.bfloat16))), DstT=tf.float32)

    def steps(g):
        x = g.Cast(g.input(f32([255.7, 3.999, -0.5])), DstT=tf.bfloat16)
        yield g.Cast(g.Floor(x), DstT=tf.float32), g.Cast(g.Equal(x, tf.constant(4, tf.bfloat16)), DstT=tf.float32)

    def loop(g):
        x, passes = g.Cast(g.input(noise(3)), DstT=tf.bfloat16), g.input(i32(3))

        def step(i, y):
            return i + 1, tf.cond(i > 0, lambda: y * x, lambda: y + x)

        yield g.Cast(tf.while_loop(lambda i, y: i < passes, step, [0, x])[1], DstT=tf.float32)

    check(ferry, layer, target, tolerance=0.01)
    check(ferry, ratios, target, tolerance=1e-6)
    check(ferry, steps, target)
    if target != "ncnn":  # which has no loops
        check(ferry, loop, target, tolerance=0.01)


@pytest.mark.parametrize("to", ["tflite", "circle"])
@pytest.mark.parametrize("dtype", [tf.uint32, tf.int64])
def test_bits_of_wide_integers(ferry, to, dtype):
    def bits(g):
        x = g.Cast(g.input(i64([0, 1, -1, 2**31, 0x9E3779B97F4A7C1, -(2**63), 12345])), DstT=dtype)
        y = g.Cast(g.input(i64([5, -1, 2**32 - 1, 2**31 + 7, -0x3C6EF372FE94F82, 2**62, 0])), DstT=dtype)
        amounts = g.Cast(g.input(i64([0, 1, 31, 30, 13, 63, 32])), DstT=dtype)
        results = [g.Invert(x), *g.each("BitwiseAnd BitwiseOr BitwiseXor", x, y), g.BitwiseAnd(x, 0xFF00FF)]
        for amount in (amounts, 1, 13, 31):
            results += g.each("LeftShift RightShift", x, amount)
        yield [g.Cast(result, DstT=tf.int64) for result in results]

    check(ferry, bits, to)


def test_functions_keep_their_precision_at_their_limits(ferry, target):
    def ratios(g):
        small = g.input(f32([1e-30, -1e-8, 1e-4, -0.01, 0.24, -0.26, 0.9]))
        yield g.Log1p(small) / small, g.Expm1(small) / small
        yield g.Log(g.Erfc(g.input(f32([-2, 0, 1, 3, 6, 9]))))

    check(ferry, ratios, target, tolerance=1e-5)


def test_gelu_by_erfc_is_one_op(ferry):
    def gelu(g):
        x = g.input(noise(5) * 4)
        yield 0.5 * x * g.Erfc(-x * 0.5**0.5)

    assert check(ferry, gelu, "tflite").report["ops"] == {"GELU": 1}


def test_resource_variables(ferry):
    class Module(tf.Module):
        def __init__(self):
            self.table = tf.Variable(noise(3, 2))

        @tf.function(input_signature=[tf.TensorSpec([3, 2], name="x")])
        def update(self, x):
            g, table = Ops(), self.table.handle
            g.AssignAddVariableOp(table, x)
            g.AssignSubVariableOp(table, x * x)
            g.ResourceScatterUpdate(table, [2], x[:1])
            g.ResourceScatterAdd(table, [0, 0], x[1:])
            g.ResourceScatterNdUpdate(table, [[1, 1]], x[0, :1])
            g.ResourceStridedSliceAssign(table, [1, 0], [2, 1], [1, 1], x[:1, 1:])
            rows = g.ResourceGather(table, [2, 0, 1], dtype=tf.float32)
            picked = g.ResourceGatherNd(table, [[0, 1]], dtype=tf.float32)
            g.AssignVariableOp(table, rows)
            return {"picked": picked, "shape": g.VariableShape(table), "table": self.table.read_value()}

    module = Module()
    tf.saved_model.save(module, ferry.folder / "saved", module.update)
    feeds = [{"x": noise(3, 2, seed=seed)} for seed in (1, 2)]
    expected = [{name: y.numpy() for name, y in module.update(feed["x"]).items()} for feed in feeds]
    ferry.check(ferry.folder / "saved", "tflite", inputs=feeds, expected=expected)

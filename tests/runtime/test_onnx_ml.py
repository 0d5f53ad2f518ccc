"""The ops of ai.onnx.ml, against ONNX Runtime."""

from collections import defaultdict

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from harness import noise

FEATURES = 5
ROWS = [{"x": np.round(noise(rows, FEATURES) * 4) / 4} for rows in (60, 1)]  # many lie right on a threshold
MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]
CLASSIFIER = {"label": TensorProto.INT64, "scores": TensorProto.FLOAT}


class Model:
    """Nodes side by side on the input x. Each result is an output, and is named after its op."""

    def __init__(self, version=3, dtype=TensorProto.FLOAT):
        self.nodes, self.outputs, self.version, self.dtype = [], [], version, dtype

    def add(self, op, results=None, inputs=("x",), **attributes):
        results = results or {"y": TensorProto.FLOAT}
        names = [f"{op}{len(self.nodes)}_{name}" for name in results]
        self.nodes.append(helper.make_node(op, inputs, names, domain="ai.onnx.ml", **attributes))
        for name, dtype in zip(names, results.values(), strict=True):
            self.outputs.append(helper.make_tensor_value_info(name, dtype, None))
        return names

    def proto(self, **constants):
        x = helper.make_tensor_value_info("x", self.dtype, ["rows", FEATURES])
        initializers = [numpy_helper.from_array(array, name) for name, array in constants.items()]
        graph = helper.make_graph(self.nodes, "main", [x], self.outputs, initializers)
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", self.version)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def numbers(count, seed=0, **bounds):
    return noise(count, seed=seed, **bounds).tolist()


def forest(prefix, targets_of, trees=6, depth=4, modes=MODES[:1], missing=False, low=-1):
    """Uneven random trees, as attributes. `targets_of(tree)` lists the targets for which its leaves vote."""
    random, lists = np.random.RandomState(trees), defaultdict(list)

    def grow(tree, ids, level):
        node, is_leaf = next(ids), level == depth or random.rand() < 0.08 * level
        row = len(lists["nodes_nodeids"])
        for name, value in {
            "treeids": tree,
            "nodeids": node,
            "featureids": random.randint(FEATURES),
            "modes": "LEAF" if is_leaf else modes[random.randint(len(modes))],
            "values": random.randint(-3, 4) / 4,
            "missing_value_tracks_true": int(missing and random.rand() < 0.5),
            "truenodeids": 0,
            "falsenodeids": 0,
        }.items():
            lists[f"nodes_{name}"].append(value)
        for side in [] if is_leaf else ["true", "false"]:
            lists[f"nodes_{side}nodeids"][row] = grow(tree, ids, level + 1)
        for target in targets_of(tree) if is_leaf else []:
            vote = {"treeids": tree, "nodeids": node, "ids": target, "weights": random.uniform(low, 1) / trees}
            for name, value in vote.items():
                lists[f"{prefix}_{name}"].append(value)
        return node

    for tree in range(trees):
        grow(tree, iter(range(2 ** (depth + 1))), 0)
    return lists


def test_tree_regressors(ferry, target):
    model = Model()
    for how in ("SUM", "AVERAGE", "MIN", "MAX"):
        trees = forest("target", lambda tree: [0, 1], modes=MODES)
        model.add("TreeEnsembleRegressor", n_targets=2, aggregate_function=how, base_values=[0.5, -1.0], **trees)
    model.add("TreeEnsembleRegressor", n_targets=1, **forest("target", lambda tree: [0], trees=1, depth=0))
    ferry.check(model.proto(), target, inputs=ROWS)


@pytest.mark.parametrize("modes", [["BRANCH_LT"], ["BRANCH_LEQ"], MODES], ids=["xgboost", "lightgbm", "mixed"])
def test_missing_values_take_their_side(ferry, target, modes):
    model = Model()
    model.add("TreeEnsembleRegressor", n_targets=1, **forest("target", lambda tree: [0], modes=modes, missing=True))
    x = ROWS[0]["x"].copy()
    x.flat[::3], x.flat[1::17], x.flat[2::19] = np.nan, np.inf, -np.inf
    ferry.check(model.proto(), target, inputs={"x": x})


def test_tree_classifiers(ferry, target):
    model = Model()

    def add(labels, trees, **more):
        model.add("TreeEnsembleClassifier", CLASSIFIER, classlabels_int64s=labels, **trees, **more)

    add([3, 7, 9], forest("class", lambda tree: [0, 1, 2], low=0))
    add([0, 1, 2], forest("class", lambda tree: [tree % 3], trees=7), post_transform="SOFTMAX", base_values=numbers(3))
    add([0, 1, 2], forest("class", lambda tree: [tree % 2]), post_transform="SOFTMAX_ZERO")
    add([-1, 1], forest("class", lambda tree: [0], low=0))
    add([0, 1], forest("class", lambda tree: [0]), post_transform="LOGISTIC")
    add([0, 1], forest("class", lambda tree: [0]), post_transform="LOGISTIC", base_values=[0.1])
    add([0, 1], forest("class", lambda tree: [0], low=0), post_transform="LOGISTIC")
    add([4, 9], forest("class", lambda tree: [1]))
    for base in ({}, {"base_values": [0.1]}, {"base_values": [0.1, 0.2]}):
        add([4, 9], forest("class", lambda tree: [0]), **base)
        add([4, 9], forest("class", lambda tree: [0, 1]), **base)
    ferry.check(model.proto(), target, inputs=ROWS)


def test_tree_ensemble_with_sets(ferry, target):
    model = Model(version=5)
    model.add(
        "TreeEnsemble",
        n_targets=2,
        tree_roots=[0, 2],
        nodes_featureids=[0, 1, 2],
        nodes_modes=numpy_helper.from_array(np.uint8([6, 0, 6])),
        nodes_splits=numpy_helper.from_array(np.float32([0, 0.25, 0])),
        membership_values=numpy_helper.from_array(np.float32([0, -1, 1, np.nan, 0, np.nan])),
        nodes_truenodeids=[0, 1, 3],
        nodes_trueleafs=[1, 1, 1],
        nodes_falsenodeids=[1, 2, 4],
        nodes_falseleafs=[0, 1, 1],
        leaf_targetids=[0, 1, 0, 1, 0],
        leaf_weights=numpy_helper.from_array(noise(5)),
    )
    ferry.check(model.proto(), target, inputs={"x": np.round(noise(60, FEATURES) * 3)})


def test_a_forest_grows_with_its_nodes(ferry):
    model = Model()
    model.add("TreeEnsembleRegressor", n_targets=1, **forest("target", lambda tree: [0], trees=60, depth=9))
    result = ferry.check(model.proto(), "tflite", inputs=ROWS)
    assert result.path.stat().st_size < model.proto().ByteSize()
    assert sum(result.report["ops"].values()) < 100


def test_a_tree_with_a_cycle_is_refused(ferry):
    trees = forest("target", lambda tree: [0], trees=1, depth=1)
    trees["nodes_truenodeids"][0] = 0
    model = Model()
    model.add("TreeEnsembleRegressor", n_targets=1, **trees)
    assert "cycle" in ferry.refuse(model.proto(), "tflite")


def test_linear_models(ferry, target):
    model = Model()
    model.add("LinearRegressor", targets=2, coefficients=numbers(2 * FEATURES), intercepts=numbers(2))
    for labels, count, transform in (
        ([4, 5, 6], 3, "SOFTMAX"),
        ([0, 1], 2, "LOGISTIC"),
        ([0, 1], 1, "NONE"),
        ([4, 9], 1, "LOGISTIC"),
    ):
        weights = {"coefficients": numbers(count * FEATURES), "intercepts": numbers(count)}
        model.add("LinearClassifier", CLASSIFIER, classlabels_ints=labels, post_transform=transform, **weights)
    ferry.check(model.proto(), target, inputs=ROWS)


@pytest.mark.may_be_refused_by("ncnn")
def test_support_vector_machines(ferry, target):
    model = Model()
    vectors = {"support_vectors": numbers(6 * FEATURES), "kernel_params": [0.4, 0.5, 3.0]}
    for kernel in ("LINEAR", "POLY", "RBF", "SIGMOID"):
        model.add("SVMRegressor", kernel_type=kernel, n_supports=6, coefficients=numbers(6), rho=[0.1], **vectors)
    model.add(
        "SVMRegressor", kernel_type="RBF", n_supports=6, coefficients=numbers(6), rho=[0.1], one_class=1, **vectors
    )
    for per_class in ([2, 4], [2, 1, 3]):
        pairs = len(per_class) * (len(per_class) - 1) // 2
        machine = {
            "classlabels_ints": list(range(5, 5 + len(per_class))),
            "vectors_per_class": per_class,
            "kernel_type": "RBF",
            "coefficients": numbers(6 * (len(per_class) - 1)),
            "rho": numbers(pairs, low=-0.2, high=0.2),
        }
        model.add("SVMClassifier", CLASSIFIER, **machine, **vectors)
        model.add("SVMClassifier", CLASSIFIER, prob_a=[-2.0] * pairs, prob_b=numbers(pairs), **machine, **vectors)
    ferry.check(model.proto(), target, inputs=ROWS)


def test_features(ferry, target):
    model = Model()
    model.add("Scaler", offset=numbers(FEATURES), scale=numbers(FEATURES, seed=1))
    model.add("Imputer", imputed_value_floats=numbers(FEATURES), replaced_value_float=0.25)
    model.add("Binarizer", threshold=0.25)
    for norm in ("MAX", "L1", "L2"):
        model.add("Normalizer", norm=norm)
    [picked] = model.add("ArrayFeatureExtractor", inputs=["x", "columns"])
    model.add("FeatureVectorizer", inputs=["x", picked], inputdimensions=[FEATURES, 2])
    model.add("LabelEncoder", keys_floats=[0.5, -1.0, 0.0], values_floats=[1.0, 2.0, 3.0], default_float=9.0)
    rows = np.concatenate([ROWS[0]["x"], np.zeros((1, FEATURES), np.float32)])
    ferry.check(model.proto(columns=np.int64([3, 0])), target, inputs={"x": rows})


def test_missing_features(ferry, target):
    model = Model(version=4)
    model.add("Imputer", imputed_value_floats=numbers(FEATURES), replaced_value_float=np.nan)
    model.add("LabelEncoder", keys_floats=[0.5, np.nan], values_floats=[1.0, 2.0], default_float=9.0)
    ferry.check(model.proto(), target, inputs={"x": np.float32([[np.nan, 0.5, 1, np.nan, 0]])})


def test_categories(ferry, target):
    model = Model(dtype=TensorProto.INT64)
    model.add("OneHotEncoder", cats_int64s=[7, -2, 3])
    if target != "ms":  # it cannot select among int64
        model.add("Imputer", {"y": TensorProto.INT64}, imputed_value_int64s=[5], replaced_value_int64=-2)
    model.add("LabelEncoder", {"y": TensorProto.INT64}, keys_int64s=[7, -2, 3], values_int64s=[1, 2, 3])
    model.add("LabelEncoder", keys_int64s=[70000, -2, 3, 900, 8], values_floats=numbers(5), default_float=2.0)
    ferry.check(model.proto(), target, inputs={"x": np.int64([[7, -2, 3, 0, 8], [70000, -3, 4, 900, 70001]])})


def test_dictionaries_and_strings_are_cut_off(ferry):
    model = Model()
    weights = {"coefficients": numbers(2 * FEATURES), "intercepts": numbers(2)}
    results = {"label": TensorProto.STRING, "scores": TensorProto.FLOAT}
    _, scores = model.add("LinearClassifier", results, classlabels_strings=["no", "yes"], **weights)
    expected = {scores: ROWS[0]["x"] @ noise(2 * FEATURES, seed=0).reshape(2, -1).T + noise(2, seed=0)}
    model.outputs.pop()
    model.add("ZipMap", inputs=[scores], classlabels_strings=["no", "yes"])
    model.outputs[-1].ClearField("type")
    message = ferry.refuse(model.proto(), "tflite")
    assert "its labels are strings" in message
    assert f"--outputs {scores}\n" in message
    ferry.check(model.proto(), "tflite", "--outputs", scores, inputs=ROWS[0], expected=expected)


@pytest.mark.parametrize("mode", ["fp16", "weights"])
def test_quantizing_a_forest_keeps_its_branches_and_does_not_grow_it(ferry, mode):
    trees = forest("target", lambda tree: [0], trees=60, depth=9)
    trees["nodes_values"] = [value - 1e-6 for value in trees["nodes_values"]]
    model = Model()
    model.add("TreeEnsembleRegressor", n_targets=1, **trees)
    result = ferry.check(model.proto(), "tflite", "--quantize", mode, inputs=ROWS, tolerance=1e-3)
    assert result.path.stat().st_size <= ferry.convert(model.proto(), "tflite").path.stat().st_size

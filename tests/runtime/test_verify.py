import json

import numpy as np
import pytest

from harness import noise, onnx_model

WEIGHTS = noise(4, 4, 3, 3)


def network(perm="0,1,3,2", pads="1,1,1,1", weights=WEIGHTS):
    model = onnx_model(
        f"""(float[n,4,4,4] x) => (float[n,4,4,4] y) {{
            start = Tanh(x)
            turned = Transpose<perm=[{perm}]>(start)
            framed = Conv<pads=[{pads}]>(turned, v)
            squashed = Sin(framed)
            mixed = Conv<pads=[1,1,1,1]>(squashed, w)
            y = Softmax<axis=1>(mixed)
        }}""",
        v=noise(4, 4, 3, 3, seed=1),
        w=weights,
    )
    for node in model.graph.node:
        node.name = f"make_{node.output[0]}"
    return model


def verify(ferry, source, converted, *flags):
    done = ferry.cli("verify", ferry.path_of(source), ferry.path_of(converted), "--json", *flags)
    result = json.loads(done.stdout)
    assert done.returncode == (0 if result["matches"] else 1)
    return result


def test_a_conversion_is_verified_with_its_inner_tensors(ferry, target):
    found = ferry.convert(network(), target, "--verify").report["verification"]
    assert found["matches"]
    assert {"start", "framed", "mixed"} <= {tensor["name"] for tensor in found["tensors"]}
    assert max(tensor["error"] for tensor in found["tensors"]) < 1e-5


def with_one_weight_changed():
    weights = WEIGHTS.copy()
    weights[1, 2, 0, 1] += 0.1
    return network(weights=weights)


@pytest.mark.parametrize(
    ("faulty", "node"),
    [
        (network(perm="0,2,3,1"), "make_turned"),
        (network(pads="2,0,0,2"), "make_framed"),
        (with_one_weight_changed(), "make_mixed"),
    ],
    ids=["axes", "pads", "weight"],
)
def test_a_planted_fault_is_traced_to_its_node(ferry, target, faulty, node):
    result = verify(ferry, network(), ferry.convert(faulty, target))
    assert not result["matches"]
    assert result["firstMismatch"]["node"] == node


def test_changed_ends_are_verified_against_the_same_changes(ferry):
    flags = ["--io-layout", "nhwc", "--outputs", "mixed", "--rename", "x=image", "--dim", "n=2", "--verify"]
    assert ferry.convert(network(), "tflite", *flags).report["verification"]["matches"]


def test_inputs_that_the_source_cannot_take_ask_for_data(ferry, tmp_path):
    model = onnx_model(
        "(int64[3] ids) => (float[3,2] y) { rows = Sub(ids, first)  y = Gather(table, rows) }",
        first=100,
        table=noise(5, 2),
    )
    assert "--data" in ferry.refuse(model, "tflite", "--verify", status=2)
    np.savez(tmp_path / "ids.npz", ids=np.array([100, 104, 102]))
    assert ferry.convert(model, "tflite", "--verify", "--data", tmp_path / "ids.npz").report["verification"]["matches"]


def test_sequences_and_random_numbers_are_verified(ferry):
    graph = """(float[2,3] x) => (float[2,3] y) {
        none = SequenceEmpty()
        one = SequenceInsert(none, x)
        joined = ConcatFromSequence<axis=0>(one)
        draw = RandomUniformLike(x)
        y = Add(joined, draw)
    }"""
    assert ferry.convert(onnx_model(graph), "tflite", "--verify").report["verification"]["matches"]


def test_a_mismatch_leaves_no_file(ferry):
    model = onnx_model("(float[1,64] x) => (float[1,64] y) { y = MatMul(x, w) }", w=noise(64, 64))
    assert "does not match" in ferry.refuse(model, "tflite", "--quantize", "weights", "--verify", "--max-error", "1e-6")


def test_samples_settle_a_size_that_a_node_needs(ferry):
    model = onnx_model("(float[batch,n] x) => (float[n] y) { s = Squeeze(x)  y = Tanh(s) }")
    np.save(ferry.folder / "x.npy", noise(1, 5))
    assert ferry.convert(model, "onnx", "--verify", "--data", ferry.folder / "x.npy").report["verification"]["matches"]


def oscillator(op="Mul", factor=1 / 3, gain=1.0):
    """A vocoder's source: the sine of a phase so large that its last bit matters."""
    graph = f"""(float[1,256] x) => (float[1,256] y) {{
        pitch = {op}(x, factor)  phase = Mul(pitch, turns)  wave = Sin(phase)  y = Mul(wave, gain)
    }}"""
    return onnx_model(graph, factor=factor, turns=1e6, gain=gain)


def test_a_model_that_amplifies_rounding_is_allowed_its_own_error(ferry):
    result = verify(ferry, oscillator(), oscillator("Div", 3.0))
    assert result["matches"]
    assert result["outputs"][0]["error"] > 0.01
    assert "amplifies rounding" in result["message"]
    assert "agree within 0.001" in result["message"]


def test_a_fault_does_not_hide_in_amplified_rounding(ferry):
    assert not verify(ferry, oscillator(), oscillator("Div", 3.0, gain=1.02))["matches"]

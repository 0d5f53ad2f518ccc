import assert from "node:assert/strict";
import { test } from "node:test";
import { convert, verify } from "tensorferry";
import { node, onnxModel, weights } from "../../scripts/models/onnx.mjs";
import { noise, npy } from "../../scripts/models/wire.mjs";
import { assertSameBytes } from "../support/hosts.mjs";

const shape = [1, 16];
const product = onnxModel({ x: shape }, { y: shape }, [node("MatMul", ["x", "w"], "y")], [weights("w", [16, 16])]);
const floats = new Float32Array(Uint8Array.from(noise([12, 16])).buffer);
const rows = Array.from({ length: 12 }, (_, row) => floats.subarray(16 * row, 16 * (row + 1)));
const quantized = (model, calibration, more) =>
  convert(model, { to: "tflite", quantize: "int8", calibration, ...more });

test("typed arrays calibrate as a NumPy file of them does", async () => {
  const expected = await (await quantized(product, { "x.npy": npy([12, 16]) })).bytes();
  for (const calibration of [floats, rows, { data: floats, shape: [12, 16] }, rows.map((x) => ({ x }))]) {
    assertSameBytes(await (await quantized(product, calibration)).bytes(), expected);
  }
  await assert.rejects(quantized(product, { data: floats, dims: [5, 16] }), /192 elements with the shape \[5,16\]/);
  await assert.rejects(quantized(product, floats.subarray(1)), /does not fit input x/);
});

test("typed arrays go to inputs by name", async () => {
  const modelOf = (op, inputs) => onnxModel({ "in/a.0": shape, b: shape }, { y: shape }, [node(op, inputs, "y")]);
  const data = rows.map((row) => ({ b: new Float32Array(16), "in/a.0": row }));
  const found = await verify(modelOf("Sub", ["in/a.0", "b"]), modelOf("Add", ["in/a.0", "b"]), { data });
  assert.deepEqual([found.matches, found.samples], [true, 12]);
});

test("each stage counts its runs, and says how long is left", async () => {
  const seen = [];
  await quantized(product, rows, { verify: true, workers: 2, onProgress: (progress) => seen.push(progress) });
  const stages = [...new Set(seen.map(({ stage }) => stage))];
  assert.deepEqual(stages, ["converting", "balancing", "calibrating", "measuring", "verifying"]);
  const calibrating = seen.filter(({ stage }) => stage === "calibrating");
  assert.deepEqual(calibrating.at(-1), { stage: "calibrating", done: 12, total: 12, secondsLeft: 0 });
  assert.ok(calibrating.some(({ done, secondsLeft }) => done < 12 && secondsLeft > 0));
});

test("calibration can be cancelled between samples", async () => {
  const controller = new AbortController();
  const onProgress = ({ stage }) => stage === "calibrating" && controller.abort();
  await assert.rejects(quantized(product, rows, { workers: 2, onProgress, signal: controller.signal }), {
    code: "cancelled",
  });
});

// A zip in the form of Teachable Machine's TF.js export.
import { noise } from "../../scripts/models/wire.mjs";
import { zipOf } from "./zip.mjs";

export function teachableMachineZip(labels) {
  const sequential = (name, ...layers) => ({ class_name: "Sequential", config: { name, layers } });
  const input = { class_name: "InputLayer", config: { name: "image", batch_input_shape: [null, 8, 8, 3] } };
  const pool = { class_name: "GlobalAveragePooling2D", config: { name: "pool" } };
  const settings = { name: "dense", units: labels.length, activation: "softmax", use_bias: false };
  const head = sequential("head", { class_name: "Dense", config: settings });
  const kernel = { name: "dense/kernel", shape: [3, labels.length], dtype: "float32" };
  const model = {
    modelTopology: {
      ...sequential("model", sequential("features", input, pool), head),
      keras_version: "tfjs-layers 1.3.1",
    },
    weightsManifest: [{ paths: ["weights.bin"], weights: [kernel] }],
  };
  return zipOf({
    "model.json": JSON.stringify(model),
    "metadata.json": JSON.stringify({ tmVersion: "2.4.7", labels }),
    "weights.bin": noise(kernel.shape),
  });
}

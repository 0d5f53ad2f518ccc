// interpreter.mjs MODEL 1,3,224,224 PEER: times our interpreter against the onnxruntime-web in the folder PEER.
import fs from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";
import { pathToFileURL } from "node:url";
import { root } from "../lib/process.mjs";
import { noise, npy } from "../models/wire.mjs";

const [model = "", sizes = "", peer = ""] = process.argv.slice(2);
const shape = sizes.split(",").map(Number);
const { verify } = await import(pathToFileURL(path.join(root, "dist/node.js")).href);
const ort = createRequire(path.resolve(peer, "package.json"))("onnxruntime-web");

/** @param {() => Promise<unknown>} action */
async function milliseconds(action) {
  const start = performance.now();
  await action();
  return performance.now() - start;
}

ort.env.wasm.numThreads = 1;
const session = await ort.InferenceSession.create(fs.readFileSync(model));
const feed = { [session.inputNames[0]]: new ort.Tensor(new Float32Array(Uint8Array.from(noise(shape)).buffer), shape) };
/** @param {number} samples */
const verifying = (samples) =>
  milliseconds(() => verify(model, model, { data: { "x.npy": npy([samples, ...shape]) } }));

// Verifying runs the model twice for each sample. The difference leaves out loading, and keeps the comparisons in.
const extraSamples = 4;
let [few, many, theirs] = [Infinity, Infinity, Infinity];
for (let round = 0; round < 4; round++) {
  few = Math.min(few, await verifying(1));
  many = Math.min(many, await verifying(1 + extraSamples));
  theirs = Math.min(theirs, await milliseconds(() => session.run(feed)));
}
const ours = (many - few) / (2 * extraSamples);
console.log(`ours ${ours.toFixed(0)} ms, onnxruntime-web ${theirs.toFixed(0)} ms: ${(ours / theirs).toFixed(2)} times`);

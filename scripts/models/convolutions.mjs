// One network, a stack of 3x3 convolutions and ReLUs, in each source format that the converter does not itself write.
import fs from "node:fs";
import path from "node:path";
import { node, onnxModel, repeat, weights } from "./onnx.mjs";
import { encode, noise } from "./wire.mjs";

/** @typedef {{ layers: number, channels: number }} Size */
/** @typedef {Record<string, Uint8Array | string>} Files */

const side = 8;

/** @param {Size} size */
function onnx({ layers, channels }) {
  const shape = [1, channels, side, side];
  const nodes = repeat(layers, (i) => [
    node("Conv", [`t${i}`, `w${i}`], `c${i}`, { pads: [1, 1, 1, 1] }),
    node("Relu", [`c${i}`], `t${i + 1}`),
  ]).flat();
  const kernels = repeat(layers, (i) => weights(`w${i}`, [channels, channels, 3, 3], { seed: i }));
  return { "model.onnx": onnxModel({ t0: shape }, { [`t${layers}`]: shape }, nodes, kernels) };
}

/** @param {Size} size */
function caffe({ layers, channels }) {
  const kernel = [channels, channels, 3, 3];
  const settings = `num_output: ${channels} kernel_size: 3 pad: 1 bias_term: false`;
  const lines = repeat(layers, (i) => [
    `layer { name: "c${i}" type: "Convolution" bottom: "t${i}" top: "c${i}" convolution_param { ${settings} } }`,
    `layer { name: "r${i}" type: "ReLU" bottom: "c${i}" top: "t${i + 1}" }`,
  ]).flat();
  const input = `input: "t0" input_shape { dim: 1 dim: ${channels} dim: ${side} dim: ${side} }`;
  const trained = repeat(layers, (i) => ({
    1: `c${i}`,
    2: "Convolution",
    7: { 5: noise(kernel, i), 7: { 1: kernel } },
  }));
  return { "model.prototxt": [input, ...lines].join("\n"), "model.caffemodel": encode({ 100: trained }) };
}

/** @param {Record<string, import("./wire.mjs").Message>} map */
const protobufMap = (map) => Object.entries(map).map(([key, value]) => ({ 1: key, 2: value }));
/** @param {number[]} shape */
const tensorShape = (shape) => ({ 2: shape.map((size) => ({ 1: size })) });

/** @param {Size} size */
function graphDef({ layers, channels }) {
  const [float, kernel] = [{ 6: 1 }, [3, 3, channels, channels]];
  const input = {
    1: "t0",
    2: "Placeholder",
    5: protobufMap({ dtype: float, shape: { 7: tensorShape([1, side, side, channels]) } }),
  };
  const convolution = protobufMap({ T: float, strides: { 1: { 3: [1, 1, 1, 1] } }, padding: { 2: "SAME" } });
  const nodes = repeat(layers, (i) => [
    {
      1: `w${i}`,
      2: "Const",
      5: protobufMap({ dtype: float, value: { 8: { 1: 1, 2: tensorShape(kernel), 4: noise(kernel, i) } } }),
    },
    { 1: `c${i}`, 2: "Conv2D", 3: [`t${i}`, `w${i}`], 5: convolution },
    { 1: `t${i + 1}`, 2: "Relu", 3: [`c${i}`], 5: protobufMap({ T: float }) },
  ]).flat();
  return encode({ 1: [input, ...nodes] });
}

/** @param {Size} size */
function savedModel(size) {
  const end = (/** @type {string} */ name) => ({
    1: `${name}:0`,
    2: 1,
    3: tensorShape([1, side, side, size.channels]),
  });
  const signature = { 1: protobufMap({ image: end("t0") }), 2: protobufMap({ features: end(`t${size.layers}`) }) };
  const metaGraph = { 1: { 4: "serve" }, 2: graphDef(size), 5: protobufMap({ serving_default: signature }) };
  return { "saved_model.pb": encode({ 1: 1, 2: metaGraph }) };
}

/** @param {Size} size */
function tfjs({ layers, channels }) {
  const [float, kernel] = [{ type: "DT_FLOAT" }, [3, 3, channels, channels]];
  const shapeOf = (/** @type {number[]} */ shape) => ({ dim: shape.map((size) => ({ size: String(size) })) });
  const input = {
    name: "t0",
    op: "Placeholder",
    attr: { dtype: float, shape: { shape: shapeOf([1, side, side, channels]) } },
  };
  const convolution = { T: float, strides: { list: { i: ["1", "1", "1", "1"] } }, padding: { s: btoa("SAME") } };
  const constant = { dtype: float, value: { tensor: { dtype: "DT_FLOAT", tensorShape: shapeOf(kernel) } } };
  const nodes = repeat(layers, (i) => [
    { name: `w${i}`, op: "Const", attr: constant },
    { name: `c${i}`, op: "Conv2D", input: [`t${i}`, `w${i}`], attr: convolution },
    { name: `t${i + 1}`, op: "Relu", input: [`c${i}`], attr: { T: float } },
  ]).flat();
  const listed = repeat(layers, (i) => ({ name: `w${i}`, shape: kernel, dtype: "float32" }));
  const weightsManifest = [{ paths: ["shard.bin"], weights: listed }];
  return {
    "model.json": JSON.stringify({
      format: "graph-model",
      modelTopology: { node: [input, ...nodes] },
      weightsManifest,
    }),
    "shard.bin": Buffer.concat(repeat(layers, (i) => noise(kernel, i))),
  };
}

/** @param {Size} size */
function tfjsLayers({ layers, channels }) {
  const kernel = [3, 3, channels, channels];
  const input = { class_name: "InputLayer", config: { name: "t0", batch_input_shape: [1, side, side, channels] } };
  const settings = { filters: channels, kernel_size: [3, 3], padding: "same", activation: "relu", use_bias: false };
  const stack = repeat(layers, (i) => ({ class_name: "Conv2D", config: { name: `t${i + 1}`, ...settings } }));
  const listed = repeat(layers, (i) => ({ name: `t${i + 1}/kernel`, shape: kernel, dtype: "float32" }));
  return {
    "model.json": JSON.stringify({
      modelTopology: { class_name: "Sequential", config: [input, ...stack], keras_version: "tfjs-layers 1.3.1" },
      weightsManifest: [{ paths: ["weights.bin"], weights: listed }],
    }),
    "weights.bin": Buffer.concat(repeat(layers, (i) => noise(kernel, i))),
  };
}

/** @type {Record<string, (size: Size) => Files>} */
export const convolutions = {
  onnx,
  caffe,
  graphdef: (size) => ({ "model.pb": graphDef(size) }),
  savedmodel: savedModel,
  tfjs,
  tfjs_layers: tfjsLayers,
};

/**
 * Writes a model's files into a new folder, and returns their paths, the model's own first.
 * @param {string} folder
 * @param {Files} files
 */
export function writeFiles(folder, files) {
  fs.mkdirSync(folder, { recursive: true });
  return Object.entries(files).map(([name, content]) => {
    fs.writeFileSync(path.join(folder, name), content);
    return path.join(folder, name);
  });
}

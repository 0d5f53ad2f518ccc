// Generates ONNX models.
import { encode, noise } from "./wire.mjs";

/** @typedef {import("./wire.mjs").Message} Message */
/** @typedef {Record<string, (number | string)[]>} Shapes tensors by name: float32; bool if the name ends in "?", and int64 if in "#" */

/**
 * A node that is named after its one output.
 * @param {string} op
 * @param {string[]} inputs
 * @param {string} output
 * @param {Record<string, number[] | Message>} [attributes] lists of integers, or graphs
 * @returns {Message}
 */
export function node(op, inputs, output, attributes = {}) {
  const encoded = Object.entries(attributes).map(([name, value]) => {
    return Array.isArray(value) ? { 1: name, 8: value, 20: 7 } : { 1: name, 6: value, 20: 5 };
  });
  return { 1: inputs, 2: output, 3: output, 4: op, 5: encoded };
}

/**
 * A float32 initializer: noise, or a range of another file.
 * @param {string} name
 * @param {number[]} shape
 * @param {{ seed?: number, location?: string, offset?: number }} [source]
 * @returns {Message}
 */
export function weights(name, shape, { seed, location, offset = 0 } = {}) {
  if (location === undefined) return { 1: shape, 2: 1, 8: name, 9: noise(shape, seed) };
  const entries = Object.entries({ location, offset, length: shape.reduce((a, b) => a * b, 4) });
  return { 1: shape, 2: 1, 8: name, 13: entries.map(([key, value]) => ({ 1: key, 2: String(value) })), 14: 1 };
}

/**
 * @param {Shapes} inputs
 * @param {Shapes} outputs
 * @param {Message[]} nodes
 * @param {Message[]} [initializers]
 * @returns {Message}
 */
export function graph(inputs, outputs, nodes, initializers = []) {
  const describe = (/** @type {Shapes} */ shapes) =>
    Object.entries(shapes).map(([name, shape]) => {
      const axes = shape.map((size) => (typeof size === "number" ? { 1: size } : { 2: size }));
      return { 1: name, 2: { 1: { 1: name.endsWith("?") ? 9 : name.endsWith("#") ? 7 : 1, 2: { 1: axes } } } };
    });
  return { 1: nodes, 2: "main", 5: initializers, 11: describe(inputs), 12: describe(outputs) };
}

/** @param {Parameters<typeof graph>} parts */
export function onnxModel(...parts) {
  return encode({ 1: 8, 7: graph(...parts), 8: { 2: 17 } });
}

/**
 * @template Item
 * @param {number} count
 * @param {(index: number) => Item} make
 */
export function repeat(count, make) {
  return Array.from({ length: count }, (_, index) => make(index));
}

/** @param {number} count of nodes */
export function deepChain(count) {
  const nodes = repeat(count, (i) => node(i % 2 ? "Tanh" : "Sigmoid", [`t${i}`], `t${i + 1}`));
  return onnxModel({ t0: [1, 8] }, { [`t${count}`]: [1, 8] }, nodes);
}

/** @param {number} count of nodes */
export function wideFanOut(count) {
  const half = count / 2;
  const nodes = repeat(half, (i) => [
    node("Mul", ["t0", `w${i}`], `m${i}`),
    node("Max", [`t${i}`, `m${i}`], `t${i + 1}`),
  ]).flat();
  const initializers = repeat(half, (i) => weights(`w${i}`, [8], { seed: i }));
  return onnxModel({ t0: [1, 8] }, { [`t${half}`]: [1, 8] }, nodes, initializers);
}

/** @param {number} count of nodes, ten for each block of attention */
export function transformerStack(count) {
  const blocks = count / 10;
  const nodes = repeat(blocks, (i) => [
    ...["q", "k", "v"].map((part) => node("MatMul", [`t${i}`, `w${part}${i}`], `${part}${i}`)),
    node("Transpose", [`k${i}`], `turned${i}`, { perm: [0, 2, 1] }),
    node("MatMul", [`q${i}`, `turned${i}`], `scores${i}`),
    node("Add", [`scores${i}`, "mask"], `masked${i}`),
    node("Softmax", [`masked${i}`], `shares${i}`),
    node("MatMul", [`shares${i}`, `v${i}`], `mixed${i}`),
    node("Add", [`t${i}`, `mixed${i}`], `sum${i}`),
    node("Tanh", [`sum${i}`], `t${i + 1}`),
  ]).flat();
  const initializers = repeat(blocks, (i) =>
    ["q", "k", "v"].map((part, j) => weights(`w${part}${i}`, [8, 8], { seed: 3 * i + j })),
  ).flat();
  return onnxModel({ t0: [1, 4, 8], mask: [1, 4, 4] }, { [`t${blocks}`]: [1, 4, 8] }, nodes, initializers);
}

/**
 * Matrix products whose square weights lie one after another in another file.
 * @param {string} location
 * @param {{ layers: number, width: number }} size
 */
export function externalLayers(location, { layers, width }) {
  const nodes = repeat(layers, (i) => [
    node("MatMul", [`t${i}`, `w${i}`], `m${i}`),
    node("Tanh", [`m${i}`], `t${i + 1}`),
  ]).flat();
  const initializers = repeat(layers, (i) =>
    weights(`w${i}`, [width, width], { location, offset: 4 * i * width * width }),
  );
  return onnxModel({ t0: [1, width] }, { [`t${layers}`]: [1, width] }, nodes, initializers);
}

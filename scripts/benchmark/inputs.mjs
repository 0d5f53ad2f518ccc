// The models that the benchmark converts unless it is given others.
import fs from "node:fs";
import path from "node:path";
import { capture, root } from "../lib/process.mjs";
import { writeChatModel } from "../models/chat.mjs";
import { convolutions, writeFiles } from "../models/convolutions.mjs";
import { forest } from "../models/forest.mjs";
import { deepChain, externalLayers, transformerStack, wideFanOut } from "../models/onnx.mjs";
import { noise } from "../models/wire.mjs";

/** @typedef {[name: string, make: (folder: string) => string[] | Promise<string[]>]} Input its files, the model first */

export const cli = [process.execPath, path.join(root, "dist/cli.cjs")];

const hundredMegabytes = { layers: 42, channels: 256 };

/**
 * @param {string} folder
 * @param {string} format
 */
async function convolutionsIn(folder, format) {
  const own = convolutions[format];
  const files = writeFiles(folder, (own ?? convolutions.onnx)?.(hundredMegabytes) ?? {});
  if (own) return files;
  const converted = path.join(folder, `model.${format}`);
  await capture([...cli, "convert", ...files, "-o", converted]);
  return [converted];
}

/** @param {string} folder */
function sixGigabytes(folder) {
  const size = { layers: 90, width: 4096 };
  const files = writeFiles(folder, { "model.onnx": externalLayers("weights.bin", size), "weights.bin": "" });
  for (let seed = 0; seed < size.layers; seed++)
    fs.appendFileSync(files[1] ?? "", noise([size.width, size.width], seed));
  return files;
}

const graphs = { chain: deepChain, "fan-out": wideFanOut, transformer: transformerStack };

/** @type {Input[]} */
export const generatedInputs = [
  ["example", () => [path.join(root, "examples/classifier.onnx")]],
  ...[...Object.keys(convolutions), "tflite", "ms", "circle"].map(
    /** @returns {Input} */ (format) => [`convolutions-${format}`, (folder) => convolutionsIn(folder, format)],
  ),
  ...Object.entries(graphs).flatMap(([name, make]) =>
    [20_000, 200_000].map(
      /** @returns {Input} */ (count) => [
        `${name}-${count}`,
        (folder) => writeFiles(folder, { "model.onnx": make(count) }),
      ],
    ),
  ),
  ["forest", (folder) => writeFiles(folder, { "model.onnx": forest({ trees: 500, depth: 10 }) })],
  ["six-gigabytes", sixGigabytes],
  [
    "chat-eight-gigabytes",
    (folder) => writeChatModel(folder, { layers: 15, hidden: 4096, mlp: 11008, vocabulary: 128256 }),
  ],
];

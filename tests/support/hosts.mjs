// What the tests of the CLI, the package and the page share.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { deflateSync, gzipSync } from "node:zlib";
import { root } from "../../scripts/lib/process.mjs";
import { writeFiles } from "../../scripts/models/convolutions.mjs";
import { externalLayers } from "../../scripts/models/onnx.mjs";
import { noise } from "../../scripts/models/wire.mjs";

export { root };
export const example = path.join(root, "examples/classifier.onnx");
export const cliPath = path.join(root, "dist/cli.cjs");

const scratch = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "tensorferry-test-")));
process.on("exit", () => fs.rmSync(scratch, { recursive: true }));

export function newFolder() {
  return fs.mkdtempSync(path.join(scratch, "t"));
}

/** Writes files into a new folder, and returns their paths. */
export function place(files) {
  return writeFiles(newFolder(), files);
}

export function cli(...args) {
  return spawnSync(process.execPath, [cliPath, ...args], { encoding: "utf8", maxBuffer: 1 << 28 });
}

/** Converts with the CLI, and returns the output's path. */
export function converted(model, to, ...flags) {
  const output = path.join(newFolder(), `model.${to}`);
  const { status, stderr } = cli("convert", model, "-o", output, ...flags);
  assert.equal(status, 0, stderr);
  return output;
}

export function assertSameBytes(actual, expected) {
  const bytesOf = (file) => (typeof file === "string" ? fs.readFileSync(file) : Buffer.from(file));
  assert.ok(bytesOf(actual).equals(bytesOf(expected)), "the bytes differ");
}

/** An RGB image of 41 x 41 pixels. */
export function noisyPng(seed) {
  const chunk = (kind, data) => [
    Buffer.of(0, 0, data.length >> 8, data.length),
    Buffer.from(kind),
    data,
    // A gzip file ends with the same checksum, in the other byte order, and its size.
    gzipSync(Buffer.concat([Buffer.from(kind), data]))
      .subarray(-8, -4)
      .reverse(),
  ];
  const rows = noise([41, 31], seed).map((byte, index) => (index % 124 === 0 ? 0 : byte));
  const header = Buffer.of(0, 0, 0, 41, 0, 0, 0, 41, 8, 2, 0, 0, 0);
  const chunks = [chunk("IHDR", header), chunk("IDAT", deflateSync(rows)), chunk("IEND", Buffer.of())];
  return Buffer.concat([Buffer.from("\x89PNG\r\n\x1a\n", "latin1"), ...chunks.flat()]);
}

/** A model with 64 MiB of weights in each layer. Their file is sparse, so it costs no disk; each layer starts differently. */
export function largeModel(layers) {
  const width = 4096;
  const files = place({ "model.onnx": externalLayers("weights.bin", { layers, width }), "weights.bin": "" });
  const descriptor = fs.openSync(files[1], "r+");
  fs.ftruncateSync(descriptor, layers * 4 * width * width);
  for (let layer = 0; layer < layers; layer++)
    fs.writeSync(descriptor, Float32Array.of(layer + 1), 0, 4, layer * 4 * width * width);
  fs.closeSync(descriptor);
  return files;
}

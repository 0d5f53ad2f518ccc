// A zip converts as its unpacked folder does, and a file that no format reads gets advice.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import { convolutions } from "../../scripts/models/convolutions.mjs";
import { externalLayers } from "../../scripts/models/onnx.mjs";
import { noise, npy } from "../../scripts/models/wire.mjs";
import { assertSameBytes, cli, converted, example, newFolder, noisyPng, place } from "../support/hosts.mjs";
import { zipOf } from "../support/zip.mjs";

const classifier = fs.readFileSync(example);
const layer = { "m.onnx": externalLayers("w.bin", { layers: 1, width: 1024 }), "w.bin": noise([1024, 1024]) };

const placeZip = (files, settings) => place({ "net.zip": zipOf(files, settings) })[0];
const renamed = (files, rename) => Object.fromEntries(Object.entries(files).map(([name, one]) => [rename(name), one]));

function assertRefused(model, message, status = 1) {
  const folder = newFolder();
  const result = cli("convert", model, "-o", path.join(folder, "m.tflite"));
  assert.match(result.stderr, message);
  assert.deepEqual([result.status, fs.readdirSync(folder)], [status, []]);
}

for (const [format, make] of Object.entries(convolutions)) {
  test(`a zipped ${format} model gives the same bytes, in a subfolder and among other files`, () => {
    const files = make({ layers: 2, channels: 4 });
    const clutter = { "README.md": "A model", "net/": "", "__MACOSX/net/v1/other.onnx": classifier };
    const archive = placeZip({ ...clutter, ...renamed(files, (name) => `net/v1/${name}`) });
    assertSameBytes(converted(archive, "tflite"), converted(place(files)[0], "tflite"));
  });
}

test("stored files, zip64 and backslashes are read", () => {
  const expected = converted(place(layer)[0], "tflite");
  const onWindows = renamed(layer, (name) => `.\\net\\${name}`);
  for (const settings of [{ method: 0 }, { wide: true }, { method: 0, wide: true }]) {
    assertSameBytes(converted(placeZip(onWindows, settings), "tflite"), expected);
  }
});

test("a deflated matrix that is larger than the cache is transposed rightly", () => {
  const width = 3000;
  const files = { "m.onnx": externalLayers("w.bin", { layers: 1, width }), "w.bin": noise([width, width]) };
  assertSameBytes(converted(placeZip(files), "tflite"), converted(place(files)[0], "tflite"));
});

test("of several models, one is chosen with --entry or by a path into the zip", () => {
  const archive = placeZip({ ...layer, "inner/classifier.onnx": classifier });
  assertRefused(archive, /choose one of --entry m.onnx, --entry inner\/classifier.onnx/, 2);
  const expected = converted(example, "ms");
  assertSameBytes(converted(archive, "ms", "--entry", "inner/classifier.onnx", "--verify"), expected);
  assertSameBytes(converted(path.join(archive, "inner"), "ms"), expected);
  assertRefused(path.join(archive, "absent.onnx"), /no file or folder .*net.zip\/absent.onnx/);
});

test("a companion is not looked for outside the zip", () => {
  const [archive] = place({ "net.zip": zipOf({ "m.onnx": layer["m.onnx"] }), "w.bin": layer["w.bin"] });
  assertRefused(archive, /needs the file w.bin/);
});

test("a zip that is damaged, encrypted or compressed otherwise leaves no file", () => {
  const whole = zipOf(layer);
  const flipped = whole.map((byte, index) => (index === whole.length >> 1 ? byte ^ 1 : byte));
  assertRefused(place({ "net.zip": flipped })[0], /w.bin is damaged/);
  assertRefused(place({ "net.zip": whole.subarray(0, -30) })[0], /damaged or cut short/);
  assertRefused(placeZip(layer, { flags: 1 }), /is encrypted/);
  assertRefused(placeZip(layer, { method: 12 }), /method 12/);
});

test("samples may be a zip, or a compressed .npz", () => {
  const flags = ["--quantize", "int8", "--mean", "128", "--std", "64", "--calibration"];
  const calibrated = (samples) => converted(example, "tflite", ...flags, samples);
  const images = { "a.png": noisyPng(1), "b.png": noisyPng(2) };
  const archive = placeZip(renamed(images, (name) => `photos/${name}`));
  assertSameBytes(calibrated(archive), calibrated(path.dirname(place(images)[0])));
  const array = npy([2, 3, 32, 32]);
  const [plain, compressed] = place({ "x.npy": array, "x.npz": zipOf({ "image.npy": array }) });
  assertSameBytes(calibrated(compressed), calibrated(plain));
});

for (const [name, content, advice] of [
  ["m.onnx", "", /is empty/],
  ["saved_model.pb", "version https://git-lfs.github.com/spec/v1\n", /git lfs pull/],
  ["m.caffemodel", "<!DOCTYPE html>", /web page/],
  ["m.pt", zipOf({ "m/data.pkl": "", "m/data/0": classifier }), /PyTorch/],
  ["m.zip", zipOf({ "m/data.pkl": "", "m/data/0": classifier }), /PyTorch/],
  ["m.pt2", zipOf({ "m/data.pkl": "", "m/code/__torch__.py": "" }), /TorchScript.*torch\.export\.save/],
  ["m.pt2", zipOf({ "serialized_exported_program.json": "{}", version: "8.7" }), /before 2\.9/],
  ["m.zip", zipOf({ "m.h5": Buffer.from("\x89HDF\r\n", "latin1") }), /Keras/],
  ["m.pdmodel", Buffer.of(10, 4, 8, 0, 16, 1), /paddle2onnx/],
  ["m.tar.gz", gzipSync("model"), /gzip/],
  ["m.zip", "notes", /not a zip/],
]) {
  test(`${name} gets the advice ${advice}`, () => assertRefused(place({ [name]: content })[0], advice));
}

test("a format that reads a file comes before advice on it", () => {
  const files = convolutions.graphdef({ layers: 1, channels: 4 });
  const [misnamed] = place({ "m.pdmodel": files["model.pb"] });
  assertSameBytes(converted(misnamed, "ms"), converted(place(files)[0], "ms"));
  assertSameBytes(converted(placeZip({ "data.pkl": "", "m.onnx": classifier }), "ms"), converted(example, "ms"));
});

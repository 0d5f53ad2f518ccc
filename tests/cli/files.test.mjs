// No failure leaves a partial file or harms an older one, and a model reaches no file outside its folder.
import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { convolutions, writeFiles } from "../../scripts/models/convolutions.mjs";
import { externalLayers, weights as initializer, node, onnxModel } from "../../scripts/models/onnx.mjs";
import { noise } from "../../scripts/models/wire.mjs";
import { assertSameBytes, cli, cliPath, converted, example, largeModel, newFolder, place } from "../support/hosts.mjs";

const weights = noise([64, 64]);
const modelWith = (location) => externalLayers(location, { layers: 1, width: 64 });
const olderFile = () => place({ "out.tflite": "older" })[0];

function assertUntouched(output) {
  assert.deepEqual(fs.readdirSync(path.dirname(output)), ["out.tflite"]);
  assert.equal(fs.readFileSync(output, "utf8"), "older");
}

function assertFails({ status, stderr }, wanted, message) {
  assert.equal(status, wanted, stderr);
  assert.match(stderr, message);
}

test("a refusal leaves an older file as it was", () => {
  const [output, [model]] = [olderFile(), place({ "m.onnx": fs.readFileSync(example).subarray(0, 3000) })];
  assertFails(cli("convert", model, "-o", output), 1, /truncated|cut short/);
  assertUntouched(output);
});

test("a write that fails half way leaves an older file as it was", () => {
  const output = olderFile();
  const command = ['ulimit -f 4096; "$@"', "sh", process.execPath, cliPath, "convert", largeModel(1)[0], "-o", output];
  assertFails(
    spawnSync("sh", ["-c", ...command], { encoding: "utf8" }),
    1,
    /cannot write .*out.tflite: file too large/,
  );
  assertUntouched(output);
});

for (const signal of ["SIGINT", "SIGTERM"]) {
  test(`${signal} while writing leaves an older file as it was`, async () => {
    const [output, [model]] = [olderFile(), largeModel(24)];
    const watcher = fs.watch(path.dirname(output));
    const child = spawn(process.execPath, [cliPath, "convert", model, "-o", output]);
    watcher.once("change", () => child.kill(signal));
    assert.deepEqual(await once(child, "exit").finally(() => watcher.close()), [null, signal]);
    assertUntouched(output);
  });
}

test("no file of the source is overwritten, by any name", () => {
  const [model, data] = place({ "m.onnx": modelWith("w.onnx"), "w.onnx": weights });
  const [link, twin] = ["link.onnx", "twin.onnx"].map((name) => path.join(path.dirname(model), name));
  fs.symlinkSync(model, link);
  fs.linkSync(model, twin);
  for (const output of [model, data, link, twin])
    assertFails(cli("convert", model, "-o", output), 2, /part of the source/);
  assertSameBytes(model, modelWith("w.onnx"));
  assertSameBytes(data, weights);
});

test("an older file is replaced through a link, and keeps its permissions", () => {
  const [output, link] = [olderFile(), path.join(newFolder(), "link.tflite")];
  fs.chmodSync(output, 0o600);
  fs.symlinkSync(output, link);
  assert.equal(cli("convert", example, "-o", link).status, 0);
  assertSameBytes(output, converted(example, "tflite"));
  assert.equal(fs.statSync(output).mode & 0o777, 0o600);
});

test("a pipe is written to, not replaced", async () => {
  const pipe = path.join(newFolder(), "pipe.ms");
  spawnSync("mkfifo", [pipe]);
  const exited = once(spawn(process.execPath, [cliPath, "convert", example, "-o", pipe]), "exit");
  assertSameBytes(await fs.promises.readFile(pipe), converted(example, "ms"));
  assert.deepEqual([await exited, fs.statSync(pipe).isFIFO()], [[0, null], true]);
});

test("a model on standard output is all that goes there", () => {
  const expected = converted(example, "ms");
  const command = [cliPath, "convert", example, "-o", "/dev/stdout", "--to", "ms"];
  const throughSocket = spawnSync(process.execPath, command);
  assertSameBytes(throughSocket.stdout, expected);
  assert.match(String(throughSocket.stderr), /^Wrote \/dev\/stdout/);
  assert.equal(JSON.parse(spawnSync(process.execPath, [...command, "--json"]).stderr).to, "ms");
  for (const redirection of ["| cat > out", "> out", "> out 2>&1"]) {
    const cwd = newFolder();
    spawnSync("sh", ["-c", `"$@" ${redirection}`, "sh", process.execPath, ...command], { cwd });
    assertSameBytes(path.join(cwd, "out"), expected);
  }
});

test("a result of several files does not go to a stream", () => {
  assertFails(cli("convert", largeModel(33)[0], "-o", "/dev/stdout", "--to", "onnx"), 2, /several files/);
});

test("an output that cannot be a file is refused", () => {
  const folder = newFolder();
  assertFails(cli("convert", example, "-o", folder, "--to", "ms"), 2, /is a folder/);
  assertFails(
    cli("convert", example, "-o", path.join(folder, "no/m.ms")),
    1,
    /cannot write .*no such file or directory/,
  );
});

test("a companion cannot lie outside the model's folder", () => {
  const [outside] = place({ "w.bin": weights });
  const relative = `../${path.basename(path.dirname(outside))}/w.bin`;
  for (const location of [outside, relative, `inner/../${relative}`, "file-link", "folder-link/w.bin"]) {
    const [model] = place({ "m.onnx": modelWith(location) });
    fs.symlinkSync(outside, path.join(path.dirname(model), "file-link"));
    fs.symlinkSync(path.dirname(outside), path.join(path.dirname(model), "folder-link"));
    assertFails(cli("convert", model, "-o", `${model}.ms`), 1, /outside/);
  }
});

test("a model and its companion may both be links into one folder, as in a download cache", () => {
  const [model, data] = place({ "m.onnx": modelWith("./w.bin"), "w.bin": weights });
  const snapshot = newFolder();
  for (const file of [model, data]) fs.symlinkSync(file, path.join(snapshot, path.basename(file)));
  assertSameBytes(converted(path.join(snapshot, "m.onnx"), "ms"), converted(model, "ms"));
});

test("a missing companion is named", () => {
  assertFails(cli("convert", place({ "m.onnx": modelWith("w.bin") })[0], "-o", olderFile()), 1, /w\.bin/);
});

test("paths may hold spaces, any letters, and the separators of a model saved on Windows", () => {
  const folder = path.join(newFolder(), "mes modèles 模型");
  const [model] = writeFiles(folder, { "réseau 1.onnx": modelWith("poids à\\重み.bin") });
  writeFiles(path.join(folder, "poids à"), { "重み.bin": weights });
  const output = path.join(folder, "résultat 😀.ms");
  assert.equal(cli("convert", model, "-o", output).status, 0);
  assertSameBytes(output, converted(place({ "m.onnx": modelWith("w.bin"), "w.bin": weights })[0], "ms"));
});

test("the halves of a Caffe model find each other with their names in capitals", () => {
  const files = convolutions.caffe({ layers: 1, channels: 4 });
  const capitals = place(Object.fromEntries(Object.entries(files).map(([name, one]) => [name.toUpperCase(), one])));
  for (const half of capitals) assertSameBytes(converted(half, "tflite"), converted(place(files)[0], "tflite"));
});

test("all of the companions that are missing are named at once", () => {
  const parts = ["a", "b"].map((name) => initializer(name, [4], { location: `${name}.bin` }));
  const [model] = place({ "m.onnx": onnxModel({ x: [4] }, { y: [4] }, [node("Sum", ["x", "a", "b"], "y")], parts) });
  assertFails(cli("convert", model, "-o", olderFile()), 1, /needs the files a.bin.* b.bin/);
});

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import v8 from "node:v8";
import vm from "node:vm";
import { convert, inspect, ops, survey, TensorferryError, targetFormats, tryOn, verify } from "tensorferry";
import { deepChain, externalLayers, node, onnxModel, weights } from "../../scripts/models/onnx.mjs";
import { noise, npy } from "../../scripts/models/wire.mjs";
import { assertSameBytes, converted, example, largeModel, newFolder, place } from "../support/hosts.mjs";
import { zipOf } from "../support/zip.mjs";

const bytes = fs.readFileSync(example);
const expected = converted(example, "tflite");
const split = { "m.onnx": externalLayers("data/w.bin", { layers: 1, width: 64 }), "data/w.bin": noise([64, 64]) };

const failure =
  (code, message = /./) =>
  (error) => {
    assert.ok(error instanceof TensorferryError, error);
    assert.equal(error.code, code, error.message);
    assert.match(error.message, message);
    return true;
  };

async function assertStillWorks() {
  assertSameBytes(await (await convert(bytes, { to: "tflite" })).bytes(), expected);
}

test("every form of a model gives the CLI's bytes", async () => {
  const file = new File([bytes], "anything.bin");
  const forms = [example, pathToFileURL(example), bytes, new Uint8Array(bytes).buffer, new Blob([bytes]), file, [file]];
  for (const model of [...forms, { "a/b.onnx": bytes }, new Map([["b.onnx", file]])]) {
    assertSameBytes(await (await convert(model, { to: "tflite" })).bytes(), expected);
  }
});

test("a result can be read in every way, more than once", async () => {
  const result = await convert(example, { to: "tflite" });
  const output = path.join(newFolder(), "m.tflite");
  await result.save(output);
  assertSameBytes(output, expected);
  assertSameBytes(await new Response(result.stream()).arrayBuffer(), expected);
  assertSameBytes(await (await result.blob()).arrayBuffer(), expected);
  assert.equal(result.report.bytes, fs.statSync(expected).size);
});

test("verify takes a conversion, with the options that it was made with", async () => {
  const result = await convert(example, { to: "tflite", ioLayout: "nhwc", rename: { image: "in" } });
  assert.equal((await verify(example, result)).matches, true);
  await assert.rejects(verify(example, result, { rename: { nothing: "in" } }), failure("usage", /nothing/));
});

test("inspect summarizes the constants that it is asked for", async () => {
  const model = onnxModel({ x: [300] }, { y: [300] }, [node("MatMul", ["x", "w"], "y")], [weights("w", [300, 300])]);
  const valueIn = ({ graphs }) => graphs[0].values.find(({ name }) => name === "w");
  assert.equal(valueIn(await inspect(model)).elements, undefined);

  const { elements, distribution } = valueIn(await inspect(model, { summarize: ["w"] }));
  const numbers = new Float32Array(noise([300, 300]).buffer);
  assert.deepEqual(elements, [...numbers.subarray(0, 64)]);
  const { min, max, mean, binWidth, histogram } = distribution;
  assert.ok(Math.abs(mean - numbers.reduce((sum, number) => sum + number) / numbers.length) < 1e-9);
  numbers.sort();
  assert.deepEqual([min, max], [numbers[0], numbers.at(-1)]);
  assert.equal(histogram[0], numbers.filter((number) => number < min + binWidth).length);
  assert.equal(
    histogram.reduce((sum, count) => sum + count),
    numbers.length,
  );
});

test("a set of files holds a model and its companions", async () => {
  const inFolder = Object.fromEntries(Object.entries(split).map(([name, content]) => [`folder/${name}`, content]));
  assert.equal((await inspect(inFolder)).outputs[0].name, "t1");
  assert.equal((await inspect({ ...split, "other.onnx": bytes }, { entry: "other.onnx" })).outputs[0].name, "scores");
  await assert.rejects(convert(split["m.onnx"], { to: "ms" }), { code: "missing-file", missingFile: "data/w.bin" });
});

test("misuse is an error that says so", async () => {
  for (const model of [undefined, 7, {}, [], { "m.onnx": "text" }, new URL("data:,model")]) {
    await assert.rejects(convert(model, { to: "ms" }), failure("usage"));
  }
  const misuses = [
    undefined,
    { to: "coreml" },
    { to: "ms", inputShape: {} },
    { to: "ms", from: "caffe" },
    { to: "ms", inputShapes: { image: [NaN, 3, 32, 32] } },
  ];
  for (const options of misuses) await assert.rejects(convert(bytes, options), failure("usage"));
  await assert.rejects(inspect(Buffer.from("not a model")), failure("unknown-format"));
});

test("a refusal names the nodes at fault", async () => {
  const model = onnxModel({ x: [2] }, { y: [2] }, [node("Teleport", ["x"], "y")]);
  await assert.rejects(convert(model, { to: "ms" }), { name: "TensorferryError", code: "unsupported", nodes: ["y"] });
});

test("a way out is data, and is spelled as an option unless the caller has words for it", async () => {
  const options = { to: "tflite", quantize: "int8" };
  await assert.rejects(convert(bytes, options), {
    message: /^`quantize: "int8"` .* with `calibration`$/,
    waysOut: [{ option: "quantize", value: "int8" }, { option: "calibration" }],
  });
  const spellOption = ({ option }) => `<${option}>`;
  await assert.rejects(convert(bytes, { ...options, spellOption }), { message: /with <calibration>$/ });
  await assert.rejects(inspect(bytes, { dims: { batch: NaN }, spellOption }), { message: "<dims> cannot hold NaN" });
  await assert.rejects(inspect(split, { entry: "absent", spellOption }), { message: /^<entry> is not among/ });
  const { report } = await convert(bytes, {
    to: "tflite",
    labels: Buffer.from([..."0123456789"].join("\n")),
    spellOption,
  });
  assert.match(report.warnings[0], /add <ioLayout>$/);
  const { problems } = await inspect(bytes, { target: "micro", spellOption });
  assert.ok(problems.some(({ reason, waysOut }) => waysOut.length > 0 && reason.includes(spellOption(waysOut[0]))));
});

test("a zip in memory is a set of files", async () => {
  const archive = zipOf({ ...split, "other.onnx": bytes });
  await assert.rejects(inspect(archive), {
    waysOut: ["m.onnx", "other.onnx"].map((value) => ({ option: "entry", value })),
  });
  assertSameBytes(await (await convert(archive, { to: "tflite", entry: "other.onnx" })).bytes(), expected);
  const lacking = new File([zipOf({ "m.onnx": split["m.onnx"] })], "net.zip");
  await assert.rejects(inspect(lacking), { code: "missing-file", missingFile: "net.zip/data/w.bin" });
});

test("the format follows from the output's name", async () => {
  assertSameBytes(await (await convert(bytes, { outputName: "m.tflite" })).bytes(), expected);
});

test("the formats that the types offer are those that the core writes", async () => {
  const written = (await ops()).filter(({ writes }) => writes).map(({ name }) => name);
  assert.deepEqual(written.sort(), [...targetFormats].sort());
});

test("progress rises to the total", async () => {
  const seen = [];
  const result = await convert(largeModel(1)[0], { to: "ms", onProgress: (progress) => seen.push(progress) });
  await result.blob();
  assert.equal(seen[0].stage, "converting");
  assert.ok(seen.length > 10 && seen.slice(1).every(({ done }, index) => done > seen[index].done));
  assert.deepEqual(seen.at(-1), { stage: "writing", done: result.report.bytes, total: result.report.bytes });
});

/** Saves a large model, and does something once its first chunk is written. */
async function assertSaveFails(interfere, check) {
  const [[model, weights], folder, controller] = [largeModel(1), newFolder(), new AbortController()];
  let first = true;
  const onProgress = ({ stage }) => {
    if (stage === "writing" && first) interfere({ weights, controller });
    first &&= stage !== "writing";
  };
  const result = await convert(model, { to: "onnx", onProgress, signal: controller.signal });
  await assert.rejects(result.save(path.join(folder, "m.onnx")), check);
  assert.deepEqual(fs.readdirSync(folder), []);
  await assertStillWorks();
}

test("cancelling leaves no file", async () => {
  await assert.rejects(convert(bytes, { to: "ms", signal: AbortSignal.abort() }), failure("cancelled"));
  await assertSaveFails(({ controller }) => controller.abort(), failure("cancelled"));
});

test("a source that changes or vanishes leaves no file", async () => {
  const changed = failure("io", /weights.bin changed/);
  await assertSaveFails(({ weights }) => fs.writeFileSync(weights, "edit", { flag: "r+" }), changed);
  await assertSaveFails(({ weights }) => fs.truncateSync(weights, 100), changed);
  await assertSaveFails(({ weights }) => fs.renameSync(largeModel(1)[1], weights), changed);
  await assertSaveFails(({ weights }) => fs.rmSync(weights), failure("io", /cannot read .*weights.bin: no such file/));
});

test("a file is unchanged even if its path and its descriptor show different devices, as on Windows", async (t) => {
  const { statSync } = fs;
  t.mock.method(fs, "statSync", (...args) => Object.assign(statSync(...args), { dev: 0n }));
  assertSameBytes(await (await convert(example, { to: "tflite" })).bytes(), expected);
});

test("a full disk leaves no file", async (t) => {
  const full = Object.assign(new Error("ENOSPC: no space left on device, write"), { code: "ENOSPC", syscall: "write" });
  const fillDisk = () => t.mock.method(fs, "writeFileSync", () => assert.fail(full), { times: 1 });
  await assertSaveFails(fillDisk, failure("io", /cannot write .*m.onnx: no space left on device$/));
});

test("running out of wasm memory is an error, and the next call works", async (t) => {
  const [model] = place({ "m.onnx": deepChain(100_000) });
  const grow = t.mock.method(WebAssembly.Memory.prototype, "grow", () => assert.fail(new RangeError("no more")));
  await assert.rejects(convert(model, { to: "ms" }), failure("too-large", /out of memory/));
  grow.mock.restore();
  await assertStillWorks();
});

test("concurrent calls, and concurrent reads of one result, do not mix", async () => {
  const [model] = place({
    "m.onnx": externalLayers("w.bin", { layers: 1, width: 1024 }),
    "w.bin": noise([1024, 1024]),
  });
  const check = async (to) => {
    const [result, folder] = [await convert(model, { to }), newFolder()];
    const saved = ["a", "b"].map((name) => path.join(folder, name));
    const [read] = await Promise.all([result.bytes(), ...saved.map((file) => result.save(file))]);
    const alone = converted(model, to);
    for (const copy of [read, ...saved]) assertSameBytes(copy, alone);
  };
  const formatsOfOneFile = targetFormats.filter((to) => !["litertlm", "ncnn"].includes(to));
  await Promise.all(formatsOfOneFile.map(check));
});

test("a thousand conversions do not grow the process", async () => {
  v8.setFlagsFromString("--expose-gc");
  const residentAfter = async (count) => {
    for (let run = 0; run < count; run++) await (await convert(example, { to: "tflite" })).bytes();
    vm.runInNewContext("gc()");
    await new Promise((resolve) => setTimeout(resolve, 200));
    return process.memoryUsage.rss();
  };
  const before = await residentAfter(200);
  const growth = (await residentAfter(1000)) - before;
  assert.ok(growth < 20e6, `it grew by ${growth} bytes`);
});

test("a result past 2 GB names its companion after the saved file, and is not given as one buffer", async () => {
  const result = await convert(largeModel(33)[0], { to: "onnx" });
  await assert.rejects(result.bytes(), failure("usage", /several files/));
  const output = path.join(newFolder(), "renamed.onnx");
  await result.save(output);
  const [model, companion] = fs.readdirSync(path.dirname(output)).sort();
  assert.deepEqual([model, companion.startsWith("renamed")], ["renamed.onnx", true]);
  assert.equal((await inspect(output)).ops.Tanh, 33);
  fs.rmSync(path.dirname(output), { recursive: true });
});

test("both files of an ncnn pair appear, or neither does", async () => {
  const folder = newFolder();
  const [param, bin] = ["net.param", "net.bin"].map((name) => path.join(folder, name));
  const result = await convert(bytes, { to: "ncnn" });
  assert.deepEqual(
    result.files.map(({ name }) => name),
    ["model.param", "model.bin"],
  );
  await result.save(param);
  assert.equal((await inspect(bin)).format, "ncnn");

  // A folder takes the model's place once the writing has begun.
  fs.rmSync(param);
  fs.writeFileSync(bin, "older");
  const onProgress = ({ stage }) => stage === "writing" && fs.mkdirSync(param, { recursive: true });
  await assert.rejects((await convert(bytes, { to: "ncnn", onProgress })).save(param), failure("io"));
  assert.deepEqual([fs.readFileSync(bin, "utf8"), fs.readdirSync(folder).sort()], ["older", ["net.bin", "net.param"]]);
});

test("a survey says what each file is for, and what the model lacks", async () => {
  const others = { "in/x.npy": npy([1, 64]), "labels.txt": Buffer.from("cat"), "README.md": Buffer.from("A model") };
  assert.deepEqual(await survey({ ...others, "net/m.onnx": split["m.onnx"] }), {
    models: ["net/m.onnx"],
    model: { entry: "net/m.onnx", files: ["net/m.onnx"], missing: ["net/data/w.bin"], wanted: [] },
    samples: ["in/x.npy"],
    labels: ["labels.txt"],
  });
  assert.equal((await survey(others)).problem.code, "unknown-format");
});

test("a trial gives the outputs of both models for the chosen sample", async () => {
  const [source, other] = ["Neg", "Abs"].map((op) => onnxModel({ x: [4] }, { y: [4] }, [node(op, ["x"], "y")]));
  const data = { "x.npy": npy([3, 4]) };
  const x = new Float32Array(Uint8Array.from(noise([3, 4])).buffer).subarray(8);
  const numbers = (change) => ({ shape: [4], values: x.map(change) });
  assert.deepEqual(await tryOn(source, other, { data, sample: 2 }), {
    samples: 3,
    labels: [],
    outputs: [{ name: "y", layout: null, source: numbers((one) => -one), result: numbers(Math.abs) }],
  });
  await assert.rejects(tryOn(source, other, { data, sample: 3 }), failure("usage", /less than 3/));
});

test("an inspection says whether a quantization converts, with no samples", async () => {
  assert.equal((await inspect(bytes, { to: "tflite", quantize: "int8" })).convertible, true);
  assert.equal((await inspect(bytes, { to: "ms", quantize: "int16" })).convertible, false);
});

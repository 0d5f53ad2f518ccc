import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { serveSite } from "../../scripts/lib/browser.mjs";
import { deepChain, node, onnxModel } from "../../scripts/models/onnx.mjs";
import {
  assertSameBytes,
  cli,
  cliPath,
  converted,
  example,
  newFolder,
  noisyPng,
  place,
  root,
} from "../support/hosts.mjs";

function report(...flags) {
  const { status, stdout, stderr } = cli(
    "convert",
    example,
    "-o",
    path.join(newFolder(), "m.tflite"),
    "--json",
    ...flags,
  );
  assert.equal(status, 0, stderr);
  return JSON.parse(stdout);
}

const endsOf = (tensors) => tensors.map(({ name, shape }) => [name, shape]);

test("convert says what it wrote, and draws no bar into a pipe", () => {
  const output = path.join(newFolder(), "classifier.TFLITE");
  const { status, stdout, stderr } = cli("convert", example, "-o", output);
  assert.deepEqual([status, stderr], [0, ""]);
  assert.match(
    stdout,
    /^Wrote .*classifier.TFLITE \(onnx to tflite, [\d.]+ KB\)\n {2}inputs +image +float32 \[batch, 3, 32, 32\]/,
  );
  assert.equal(fs.readFileSync(output).toString("latin1", 4, 8), "TFL3");
  assert.deepEqual(fs.readdirSync(path.dirname(output)), ["classifier.TFLITE"]);
});

test("--to overrides the extension", () => {
  assertSameBytes(converted(example, "bin", "--to", "ms"), converted(example, "ms"));
});

test("a profile names the format where the extension does not", () => {
  assertSameBytes(converted(example, "bin", "--target", "one"), converted(example, "circle", "--target", "one"));
});

test("shape and layout flags reach the model", () => {
  assert.deepEqual(endsOf(report("--input-shape", "2,3,32,32").outputs), [["scores", [2, 10]]]);
  assert.deepEqual(endsOf(report("--input-shape", "image=4,3,32,32").outputs), [["scores", [4, 10]]]);
  assert.notEqual(typeof report("--input-shape", "?,3,32,32").inputs[0].shape[0], "number");
  assert.deepEqual(endsOf(report("--dim", "batch=5", "--io-layout", "nhwc").inputs), [["image", [5, 32, 32, 3]]]);
  assert.deepEqual(endsOf(report("--dim=batch=5", "--io-layout", "image=nhwc").inputs), [["image", [5, 32, 32, 3]]]);
});

test("editing flags reach the model", () => {
  const cut = report(
    "--dim",
    "batch=1",
    "--outputs",
    "logits,flat",
    "--outputs",
    "pooled",
    "--rename",
    "flat=embedding",
  );
  assert.deepEqual(
    cut.outputs.map(({ name }) => name),
    ["logits", "embedding", "pooled"],
  );
  assert.deepEqual(
    report("--inputs", "features").inputs.map(({ name }) => name),
    ["features"],
  );
  assert.doesNotMatch(Object.keys(report("--bypass", "softmax").ops).join(), /softmax/i);
});

for (const [args, message] of [
  [[], /no command/],
  [["constructor"], /unknown command "constructor"/],
  [["convert"], /MODEL is missing/],
  [["convert", example], /-o OUTPUT is missing/],
  [["convert", example, "other", "-o", "m.ms"], /unexpected argument "other"/],
  [["convert", example, "-o", "m.bin"], /name the format with --to/],
  [["convert", example, "-o", "m.ms", "-o", "n.ms"], /--output is given more than once/],
  [["inspect", example, "--fast"], /unknown option '--fast'/],
  [["inspect", example, "--to", "coreml"], /cannot write coreml; --to takes/],
  [["inspect", example, "--input-shape", "1x3"], /needs a whole number, not "1x3"/],
  [["inspect", example, "--input-shape", "1,,3"], /needs a whole number/],
  [["inspect", example, "--input-shape", "1", "--input-shape", "2"], /given twice/],
  [["inspect", example, "--dim", "4"], /needs NAME=VALUE/],
  [["inspect", example, "--outputs", "nowhere"], /nowhere/],
  [["ops", "--dim", "a=1"], /unknown option/],
]) {
  test(`bad usage exits with 2: ${args.join(" ").replace(example, "MODEL")}`, () => {
    const { status, stdout, stderr } = cli(...args);
    assert.deepEqual([status, stdout], [2, ""]);
    assert.match(stderr, message);
  });
}

test("a refusal exits with 1, and with --json gives its code and nodes", () => {
  const [model] = place({ "m.onnx": onnxModel({ x: [2] }, { y: [2] }, [node("Teleport", ["x"], "y")]) });
  const { status, stdout, stderr } = cli("convert", model, "-o", `${model}.ms`, "--json");
  assert.equal(status, 1);
  assert.match(stderr, /^error: .*Teleport/s);
  const { code, nodes, waysOut } = JSON.parse(stdout).error;
  assert.deepEqual([code, nodes, waysOut.at(-1)], ["unsupported", ["y"], { option: "bypass", value: ["NODE"] }]);
  assert.match(stderr, /--bypass NODE/);
});

test("a model that is not there is named", () => {
  const { status, stderr } = cli("inspect", "no/such.onnx");
  assert.deepEqual([status, stderr], [1, "error: there is no file or folder no/such.onnx\n"]);
});

test("inspect describes a model, and says whether it converts", () => {
  assert.match(
    cli("inspect", example, "--to", "tflite").stdout,
    /outputs +scores +float32 \[batch, 10\].*Conv 3.*It converts to tflite/s,
  );
  assert.deepEqual(endsOf(JSON.parse(cli("inspect", example, "--json").stdout).inputs), [
    ["image", ["batch", 3, 32, 32]],
  ]);
});

test("verify exits with 0 for a match and 1 for a mismatch", () => {
  const [same, other] = [converted(example, "tflite"), converted(example, "tflite", "--bypass", "stem_relu")];
  assert.equal(cli("verify", example, same).status, 0);
  const { status, stdout } = cli("verify", example, other, "--json");
  assert.deepEqual([status, JSON.parse(stdout).matches], [1, false]);
  assert.equal(cli("verify", example, other, "--max-error", "100").status, 0);
  assert.equal(report("--verify").verification.matches, true);
});

test("calibration reads a folder of images, and follows its links", () => {
  const [[image], folder] = [place({ "a.png": noisyPng(1) }), newFolder()];
  fs.symlinkSync(image, path.join(folder, "link.png"));
  const flags = ["--quantize", "int8", "--io-type", "int8", "--mean", "128", "--std", "64,64,64", "--calibration"];
  assert.equal(report(...flags, folder).inputs[0].type, "int8");
  assertSameBytes(converted(example, "tflite", ...flags, folder), converted(example, "tflite", ...flags, image));
});

test("ops lists what is read", () => {
  assert.match(cli("ops", "--from", "onnx").stdout, /ONNX.*\n +reads \d+ .*Conv,/s);
});

test("--help names every flag of the manual, and --version is the package's", () => {
  const flagsIn = (text) => new Set(text.match(/(?<=[ `[])--[a-z-]+/g));
  const manual = flagsIn(fs.readFileSync(path.join(root, "docs/cli.md"), "utf8"));
  assert.deepEqual(flagsIn(cli("--help").stdout), manual);
  assert.equal(cli("--version").stdout.trim(), JSON.parse(fs.readFileSync(path.join(root, "package.json"))).version);
});

test("--help names every format and profile of the core", () => {
  const help = cli("--help").stdout;
  for (const { name, title, profiles } of JSON.parse(cli("ops", "--json").stdout).formats) {
    const words = [`\n  ${name} `, title, ...Object.keys(profiles).map((profile) => `--target ${profile} `)];
    for (const word of words) assert.ok(help.includes(word), word);
  }
});

test("control characters in a model's names do not reach the terminal", () => {
  const name = "a\x1b[2J\x07\x9b\u202e\r\nWrote";
  const [sound, unsound] = ["Tanh", "Tele\x1bport"].map((op) => {
    return place({ "m.onnx": onnxModel({ x: [2] }, { [name]: [2] }, [node(op, ["x"], name)]) })[0];
  });
  for (const model of [sound, unsound]) {
    for (const args of [["inspect"], ["inspect", "--json"], ["convert", "-o", `${model}.tflite`]]) {
      const { stdout, stderr } = cli(...args, model);
      assert.match(stdout + stderr, /\\u001b/);
      assert.doesNotMatch(stdout + stderr, /(?!\n)\p{Cc}|\u202e|\nWrote/u);
    }
  }
  assert.equal(JSON.parse(cli("inspect", sound, "--json").stdout).outputs[0].name, name);
});

test("a reader that stops early is no failure", () => {
  const [model] = place({ "m.onnx": deepChain(2000) });
  const script = 'set -o pipefail; "$0" "$1" inspect "$2" --json | head -c 1';
  const { status, stdout, stderr } = spawnSync("bash", ["-c", script, process.execPath, cliPath, model], {
    encoding: "utf8",
  });
  assert.deepEqual([status, stdout, stderr], [0, "{", ""]);
});

test("serve gives the page's files and no others", async (t) => {
  const { address, stop } = await serveSite();
  t.after(stop);
  assert.match(await (await fetch(address)).text(), /Content-Security-Policy/);
  assert.equal((await fetch(`${address}..%2Fcli.cjs`)).status, 404);
  assert.match(cli("serve", "--port", new URL(address).port).stderr, /cannot serve the page: .*in use/);
});

// The page offers what the command line does, and gives the same files.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { ops } from "tensorferry";
import { convertOnPage } from "../../scripts/lib/browser.mjs";
import { encode, noise, npy } from "../../scripts/models/wire.mjs";
import { assertSameBytes, cli, converted, example, newFolder, place } from "../support/hosts.mjs";
import { drop, screenTests, singleFile } from "../support/page.mjs";

const test = screenTests();

function safetensorsOf(shapes) {
  const parts = Object.values(shapes).map((shape, index) => noise(shape, index + 1));
  const endOf = (count) => Buffer.concat(parts.slice(0, count)).length;
  const entries = Object.entries(shapes).map(([name, shape], index) => [
    name,
    { dtype: "F32", shape, data_offsets: [endOf(index), endOf(index + 1)] },
  ]);
  const header = Buffer.from(JSON.stringify(Object.fromEntries(entries)));
  return Buffer.concat([new Uint8Array(BigUint64Array.of(BigInt(header.length)).buffer), header, ...parts]);
}

function chatModel() {
  const width = 64;
  const matrices = [..."qkvo"]
    .map((part) => `self_attn.${part}_proj`)
    .concat("mlp.gate_proj", "mlp.up_proj", "mlp.down_proj");
  const norms = ["layers.0.input_layernorm", "layers.0.post_attention_layernorm", "norm"];
  return {
    "config.json": JSON.stringify({
      model_type: "llama",
      vocab_size: width,
      hidden_size: width,
      intermediate_size: width,
      num_attention_heads: 2,
      num_hidden_layers: 1,
      max_position_embeddings: 512,
      tie_word_embeddings: true,
      eos_token_id: 0,
    }),
    "model.safetensors": safetensorsOf({
      "model.embed_tokens.weight": [width, width],
      ...Object.fromEntries(matrices.map((name) => [`model.layers.0.${name}.weight`, [width, width]])),
      ...Object.fromEntries(norms.map((name) => [`model.${name}.weight`, [width]])),
    }),
    "tokenizer.json": JSON.stringify({
      added_tokens: [{ id: 0, content: "<end>" }],
      model: { type: "BPE", vocab: {}, merges: [] },
    }),
    "chat_template.jinja": "{% for message in messages %}{{ message.content }}<end>{% endfor %}",
  };
}

test("every format and device is offered, and each result is the CLI's and verifies", async (page) => {
  await page.goto(singleFile);
  await drop(page, { "m.onnx": fs.readFileSync(example) });
  await page.getByLabel("image, axis 0").fill("1");
  for (const { name, extension, writes, profiles } of await ops()) {
    if (!writes) continue;
    await page.locator(`input[value=${name}]`).check();
    for (const profile of Object.keys(profiles))
      await page.locator(`option[value=${profile}]`).waitFor({ state: "attached" });
    if (name === "litertlm") continue; // it holds only chat models
    const download = await convertOnPage(page, name);
    const folder = newFolder();
    const output = path.join(folder, download.name.replace(/\.zip$/, ""));
    assert.equal(path.extname(output), extension);
    assert.equal(cli("convert", example, "-o", output, "--dim", "batch=1").status, 0);
    // A zip of several files stores them as they are.
    for (const file of fs.readdirSync(folder))
      assert.ok(fs.readFileSync(download.path).includes(fs.readFileSync(path.join(folder, file))), file);
    await page.getByRole("button", { name: "Verify" }).click();
    await page.locator(".outcome .notice.good").waitFor();
  }
});

test("a chat model's files, one at a time, become a bundle with the chosen context and blocks", async (page) => {
  const files = chatModel();
  await page.goto(singleFile);
  for (const [name, content] of Object.entries(files)) await drop(page, { [name]: content });
  await page.locator("input[value=litertlm]").check();
  assert.equal(await page.getByText("Dynamic axes").count(), 0);
  await page.getByLabel("Context length").fill("256");
  await page.getByLabel("Quantize").selectOption("int4");
  await page.getByLabel("Block size").selectOption("64");
  await page.locator(".formats label:has(:checked)").getByText("✓ Converts").waitFor();
  const flags = ["--context", "256", "--quantize", "int4", "--block-size", "64"];
  const expected = converted(path.dirname(place(files)[0]), "litertlm", ...flags);
  assertSameBytes((await convertOnPage(page, "litertlm")).path, expected);
  assert.equal(await page.getByText("Other models").count(), 0);
});

test("a Keras model is tried with the labels that came with it", async (page) => {
  const config = { name: "dense", units: 3, use_bias: false, activation: "softmax", batch_input_shape: [null, 4] };
  const model = {
    format: "layers-model",
    modelTopology: { class_name: "Sequential", config: { name: "net", layers: [{ class_name: "Dense", config }] } },
    weightsManifest: [{ paths: ["weights.bin"], weights: [{ name: "dense/kernel", shape: [4, 3], dtype: "float32" }] }],
  };
  const labels = ["paper", "rock", "scissors"];
  await page.goto(singleFile);
  await drop(page, { "model.json": JSON.stringify(model), "weights.bin": noise([4, 3]) });
  await drop(page, { "metadata.json": JSON.stringify({ tmVersion: "2.4.7", labels }) });
  await page.getByRole("button", { name: "Try it" }).click();
  await drop(page, { "x.npy": npy([1, 4]) });
  await page.getByText("✓ The same top class").waitFor();
  assert.deepEqual((await page.locator(".classes").last().locator(".name").allTextContents()).sort(), labels);
});

test("int64 inputs can be narrowed, and an axis fixed in all inputs", async (page) => {
  const ids = (name) => ({ 1: name, 2: { 1: { 1: 7, 2: { 1: [{ 2: "length" }] } } } });
  const add = { 1: ["a", "b"], 2: "y", 4: "Add" };
  const bytes = encode({ 1: 8, 7: { 1: [add], 2: "main", 11: [ids("a"), ids("b")], 12: [ids("y")] }, 8: { 2: 17 } });
  await page.goto(singleFile);
  await drop(page, { "m.onnx": bytes });
  await page.getByLabel("Every length").fill("5");
  await page.getByRole("combobox", { name: /^Inputs and outputs/ }).selectOption("int32");
  const expected = converted(place({ "m.onnx": bytes })[0], "tflite", "--dim", "length=5", "--io-type", "int32");
  assertSameBytes((await convertOnPage(page, "tflite")).path, expected);
});

test("a Keras JSON asks for its weights", async (page) => {
  const layers = [{ class_name: "Dense", config: { name: "dense", units: 3, batch_input_shape: [null, 4] } }];
  const model = { class_name: "Sequential", config: { name: "net", layers }, keras_version: "2.15.0" };
  await page.goto(singleFile);
  await drop(page, { "net.json": JSON.stringify(model) });
  await page.getByText("net.json also needs net.weights.h5").waitFor();
});

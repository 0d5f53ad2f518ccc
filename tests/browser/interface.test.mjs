import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { convertOnPage, downloadOf, openModel } from "../../scripts/lib/browser.mjs";
import { graph, node, onnxModel, transformerStack } from "../../scripts/models/onnx.mjs";
import { assertSameBytes, cliPath, converted, example, noisyPng, place } from "../support/hosts.mjs";
import { pageTests, singleFile } from "../support/page.mjs";
import { zipOf } from "../support/zip.mjs";

const test = pageTests();

async function open(page, bytes = fs.readFileSync(example), name = "m.onnx") {
  const files = place({ [name]: bytes });
  await page.goto(singleFile);
  await openModel(page, files);
  await pane(page, "Source").locator(".box").first().waitFor();
  return files[0];
}

const pane = (page, side) => page.getByRole("region", { name: `${side} graph` });
const box = (page, side, label) =>
  pane(page, side)
    .locator(".box", { has: page.getByText(label, { exact: true }) })
    .first();
const details = (page) => page.getByRole("complementary", { name: "Details" });

/** Runs the command that the page offers, and returns its output's path. */
async function runOfferedCommand(page, model, output) {
  const command = await page.locator("details pre").first().textContent();
  const env = { NODE: process.execPath, CLI: cliPath };
  execFileSync("/bin/sh", ["-c", `tensorferry() { "$NODE" "$CLI" "$@"; }; ${command}`], {
    cwd: path.dirname(model),
    env,
  });
  return path.join(path.dirname(model), output);
}

test("the example is one click away, and is described at once", async (page) => {
  await page.goto(singleFile);
  await page.getByRole("button", { name: "Try the example" }).click();
  const summary = await page.getByRole("region", { name: "Model" }).textContent();
  assert.match(summary, /classifier.onnx.*ONNX.*image.*\[batch, 3, 32, 32\].*scores.*11 ops/);
  await page.getByText("✓ Converts").nth(3).waitFor();
});

test("the form's options, and the command that it offers, give the CLI's bytes", async (page) => {
  const model = await open(page);
  await page.getByLabel("image, axis 0").fill("2");
  await page.getByLabel("Image layout").selectOption("nhwc");
  await page.getByText("More options").click();
  await page.getByLabel("scores", { exact: true }).fill("it's $x");
  const download = await convertOnPage(page, "tflite");
  const flags = ["--input-shape", "2,3,32,32", "--io-layout", "nhwc", "--rename", "scores=it's $x"];
  assertSameBytes(download.path, converted(model, "tflite", ...flags));
  assertSameBytes(download.path, await runOfferedCommand(page, model, download.name));
});

test("an unsupported node stands out, and a cut at a tensor gets around it", async (page) => {
  const model = await open(
    page,
    onnxModel({ x: [2] }, { y: [2] }, [node("Tanh", ["x"], "t"), node("Teleport", ["t"], "y")]),
  );
  assert.ok(await page.getByRole("button", { name: "Convert and save" }).isDisabled());
  assert.match(await page.locator(".box.refused").textContent(), /Teleport/);
  const arrow = await pane(page, "Source").locator(".arrow").nth(1).boundingBox();
  await page.mouse.click(arrow.x + arrow.width / 2, arrow.y + arrow.height / 2);
  await details(page).getByRole("button", { name: "End the model here" }).click();
  assertSameBytes((await convertOnPage(page, "ms")).path, converted(model, "ms", "--outputs", "t"));
});

test("a node lights up its counterparts, in both directions", async (page) => {
  await open(page);
  await convertOnPage(page, "tflite");
  await box(page, "Source", "BatchNormalization").click();
  await pane(page, "Result").locator(".box.related", { hasText: /conv/i }).click();
  assert.match(await details(page).textContent(), /Came from.*Conv.*BatchNormalization.*Relu/);
  assert.match(
    await page.getByRole("region", { name: "Result", exact: true }).textContent(),
    /Saved m.tflite.*Ops11 → /,
  );
});

test("quantizing with picked images gives the CLI's bytes, and verifying plots each layer", async (page) => {
  const [model, images] = [await open(page), place({ "a.png": noisyPng(1), "b.png": noisyPng(2) })];
  await page.getByLabel("Quantize").selectOption("int8");
  await page.getByRole("region", { name: "Quantization" }).locator("input[type=file]").setInputFiles(images);
  await page.getByLabel("Mean").fill("128");
  await page.getByLabel("Std").fill("64, 64, 64");
  const flags = ["--quantize", "int8", "--calibration", path.dirname(images[0]), "--mean", "128", "--std", "64"];
  assertSameBytes((await convertOnPage(page, "tflite")).path, converted(model, "tflite", ...flags));
  await page.getByRole("button", { name: "Verify" }).click();
  await page.locator(".notice.good").waitFor();
  assert.ok((await page.getByRole("img", { name: "Error by layer" }).locator("rect").count()) > 3);
});

test("each device has a verdict, and the one for microcontrollers gives the CLI's C array", async (page) => {
  const model = await open(page);
  await page.getByRole("option", { name: "✕ micro" }).waitFor({ state: "attached" });
  await page.getByLabel("image, axis 0").fill("1");
  await page.getByRole("option", { name: "✓ micro" }).waitFor({ state: "attached" });
  await page.getByLabel("Device").selectOption("micro");
  await page.getByText("More options").click();
  await page.getByLabel("As a C array").selectOption(".cc");
  await page.locator(".formats label", { hasText: "ncnn" }).getByText("✕ Does not convert").waitFor();
  const download = await convertOnPage(page, "tflite");
  assert.equal(download.name, "m.cc");
  assertSameBytes(download.path, await runOfferedCommand(page, model, download.name));
  await page.getByText("resolver.AddConv2D();").waitFor();
});

test("a C array may be a header, of any format, and the offered command gives the same", async (page) => {
  const model = await open(page);
  await page.getByText("More options").click();
  await page.getByLabel("As a C array").selectOption(".h");
  const download = await convertOnPage(page, "mnn");
  assert.equal(download.name, "m.h");
  assert.match(fs.readFileSync(download.path, "utf8"), /^#pragma once.*g_m_data/s);
  assertSameBytes(download.path, await runOfferedCommand(page, model, download.name));
  await page.getByText("is not drawn or verified here").waitFor();
});

test("labels and the scale of pixels give the CLI's metadata", async (page) => {
  const model = await open(page);
  const labels = path.join(path.dirname(model), "digits.txt");
  fs.writeFileSync(labels, [..."0123456789"].join("\n"));
  await page.getByLabel("Image layout").selectOption("nhwc");
  await page.getByText("Pixels and labels").click();
  await page.getByLabel("Mean").fill("1, 2, 3");
  await page.getByLabel("The model does this itself").check();
  await page.locator("details input[type=file]").setInputFiles(labels);
  await page.getByRole("button", { name: "Remove digits.txt" }).waitFor();
  const download = await convertOnPage(page, "tflite");
  const flags = ["--io-layout", "nhwc", "--mean", "1,2,3", "--normalize", "--labels", labels];
  assertSameBytes(download.path, converted(model, "tflite", ...flags));
  assertSameBytes(download.path, await runOfferedCommand(page, model, download.name));
});

test("a message names the page's own fields, and leads to them", async (page) => {
  await open(page);
  await page.getByLabel("Device").selectOption("micro");
  await page.locator(".notice").getByRole("button", { name: "“Dynamic axes" }).first().click();
  await page.keyboard.type("1");
  assert.equal(await page.getByLabel("image, axis 0").inputValue(), "1");

  await page.getByText("Pixels and labels").click();
  await page.getByLabel("The model does this itself").check();
  await page.getByText("Pixels and labels").click();
  await page.getByRole("alert").getByText("m.onnx: “The model does this itself” needs “Mean” or “Std”").waitFor();
  await page.getByRole("alert").getByRole("button", { name: "“Std”" }).click();
  assert.ok(await page.getByLabel("Std").evaluate((field) => field === document.activeElement));
});

test("a dropped zip without a model is taken for samples", async (page) => {
  await open(page);
  const drop = (bytes) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([new Uint8Array(bytes)], "photos.zip"));
    dispatchEvent(new DragEvent("drop", { dataTransfer }));
  };
  await page.evaluate(drop, [...zipOf({ "a.png": noisyPng(1) })]);
  await page.getByText("1 file of samples").waitFor();
});

test("a branch opens", async (page) => {
  const branch = (op) => graph({}, { [op]: [2] }, [node(op, ["x"], op)]);
  const choice = node("If", ["which?"], "y", { then_branch: branch("Tanh"), else_branch: branch("Sigmoid") });
  await open(page, onnxModel({ x: [2], "which?": [] }, { y: [2] }, [choice]));
  await box(page, "Source", "If ▸").dblclick();
  await pane(page, "Source").locator(".box.activation").waitFor();
  await page.getByRole("button", { name: "Leave" }).click();
  await box(page, "Source", "If ▸").waitFor();
});

test("a graph of 5,000 nodes can be searched and panned, with only what is on screen in the document", async (page) => {
  await open(page, transformerStack(5000));
  await page.getByLabel("Find a node or tensor in the source").fill("shares499");
  await page.locator(".box.selected", { hasText: "Softmax" }).waitFor();
  assert.ok((await page.locator(".box").count()) < 100);
  await pane(page, "Source").getByRole("application").focus();
  for (let step = 0; step < 3; step++) await page.keyboard.press("PageUp");
  await page.locator(".box.selected").waitFor({ state: "detached" });
});

test("the keyboard alone converts a model and walks its graph", async (page) => {
  const tabTo = async (locator) => {
    await locator.waitFor();
    for (let step = 0; !(await locator.evaluate((element) => element === document.activeElement)); step++) {
      assert.ok(step < 40, `Tab does not reach ${locator}`);
      await page.keyboard.press("Tab");
    }
    await page.keyboard.press("Enter");
  };
  await page.goto(singleFile);
  await tabTo(page.getByRole("button", { name: "Try the example" }));
  await downloadOf(page, () => tabTo(page.getByRole("button", { name: "Convert and save" })));
  await tabTo(pane(page, "Source").getByRole("application"));
  await tabTo(details(page).getByRole("button", { name: "image" }));
  await details(page)
    .filter({ hasText: /Tensor.*image.*Used by/ })
    .waitFor();
});

test("text from a model stays text, on the page and in the offered command", async (page) => {
  const name = `<b id=marked>"'$(echo x)</b>`;
  const model = await open(page, onnxModel({ [name]: ["n"] }, { y: ["n"] }, [node("Tanh", [name], "y")]), "a b'.onnx");
  await page.getByLabel(`${name}, axis 0`).fill("3");
  const download = await convertOnPage(page, "tflite");
  assert.ok((await page.getByRole("region", { name: "Model" }).textContent()).includes(name));
  assert.equal(await page.locator("#marked").count(), 0);
  assertSameBytes(download.path, await runOfferedCommand(page, model, download.name));
});

test("a file that is no model gets a message", async (page) => {
  await page.goto(singleFile);
  for (const [name, message] of [
    ["notes.txt", /not a model|format/],
    ["notes.zip", /not a zip/],
  ]) {
    await page
      .locator("input[type=file]")
      .first()
      .setInputFiles(place({ [name]: "some notes" }));
    await page.getByRole("alert").getByText(message).waitFor();
  }
});

test("the content security policy allows no connection and no foreign code", async (page) => {
  await page.goto(singleFile);
  const policy = await page.locator("meta[http-equiv]").getAttribute("content");
  assert.match(policy, /^default-src 'none'/);
  assert.doesNotMatch(policy, /connect-src|unsafe-inline|'unsafe-eval|\*|http/);
});

test(
  "nothing overflows a phone's width",
  async (page) => {
    await open(page);
    await convertOnPage(page, "ms");
    await box(page, "Source", "Conv").click();
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
  },
  { viewport: { width: 360, height: 740 }, colorScheme: "dark" },
);

// The form says what will happen.
import assert from "node:assert/strict";
import fs from "node:fs";
import { saveOnPage } from "../../scripts/lib/browser.mjs";
import { node, onnxModel, weights } from "../../scripts/models/onnx.mjs";
import { npy } from "../../scripts/models/wire.mjs";
import { assertSameBytes, converted, example, place } from "../support/hosts.mjs";
import { drop, outlastDoubleClick, screenTests, singleFile } from "../support/page.mjs";

const test = screenTests();

async function open(page, bytes = fs.readFileSync(example)) {
  await page.goto(singleFile);
  await drop(page, { "m.onnx": bytes });
}

const convertButton = (page) => page.getByRole("button", { name: "Convert and save" });
const hindrance = (page, text) => page.locator(".convert .notice.bad", { hasText: text }).waitFor();

test("pixels have named normalizations, and a mean for pixels from 0 to 1 is caught", async (page) => {
  await open(page);
  await page.getByText("Pixels and labels").click();
  await page.getByLabel("Mean").fill("[0.485, 0.456, 0.406]");
  assert.equal(await page.getByLabel("Std").getAttribute("placeholder"), "1");
  await hindrance(page, "must be for pixels from 0 to 255");
  await page.getByLabel("Std").fill("(0.229, 0.224, 0.225)");
  await page.getByRole("button", { name: "Multiply them by 255" }).click();
  assert.equal(await page.getByLabel("Pixels become").inputValue(), "ImageNet");
  await page.getByLabel("The model does this itself").check();
  const flags = ["--mean", "123.675,116.28,103.53", "--std", "58.395,57.12,57.375", "--normalize"];
  assertSameBytes((await saveOnPage(page)).path, converted(example, "tflite", ...flags));
});

test("text that means nothing turns the button off and says why", async (page) => {
  await open(page);
  await page.getByLabel("image, axis 0").fill("0");
  await hindrance(page, "“image, axis 0” needs a whole number from 1");
  assert.ok(await convertButton(page).isDisabled());
  await page.getByLabel("image, axis 0").fill("1");
  await page.getByLabel("Quantize").selectOption("weights");
  await page.getByLabel("Largest error").fill("5");
  await hindrance(page, "such as 0.05 or 5%");
  assert.ok(await convertButton(page).isDisabled());
});

test("verifying holds the result to the largest error, and leaves the button in view", async (page) => {
  await open(
    page,
    onnxModel({ x: [1, 64] }, { y: [1, 64] }, [node("MatMul", ["x", "w"], "y")], [weights("w", [64, 64])]),
  );
  await page.getByLabel("Quantize").selectOption("weights");
  for (const [limit, verdict] of [
    ["0.01%", ".notice.bad"],
    ["5%", ".notice.good:has-text('0.05 is allowed')"],
  ]) {
    await page.getByLabel("Largest error").fill(limit);
    await saveOnPage(page);
    await page.getByRole("button", { name: "Verify" }).click();
    await page.locator(`.outcome ${verdict}`).waitFor();
  }
  const { y, height } = await convertButton(page).boundingBox();
  assert.ok(y >= 0 && y + height <= page.viewportSize().height, "the button is out of view");
  const verdict = await page.locator(".outcome .notice.good").boundingBox();
  assert.ok(verdict.y + verdict.height <= y, "the verdict is out of view");
});

test("a format's verdict takes in the quantization, and the message names fields and the file", async (page) => {
  await open(page);
  const verdict = page.locator(".formats label", { has: page.locator("[value=ms]") });
  await verdict.click();
  await verdict.getByText("✓ Converts").waitFor();
  await page.getByLabel("Quantize").selectOption("int16");
  await verdict.getByText("✕ Does not convert").waitFor();
  await hindrance(page, "m.onnx does not convert to MindSpore Lite");
  assert.doesNotMatch(await page.locator(".notice").allTextContents().then(String), /--\w/);
});

test("after a cut, the form asks for the new input and not for the removed one", async (page) => {
  const bytes = onnxModel({ x: ["n", 4] }, { y: ["n", 4] }, [
    node("Tanh", ["x"], "middle"),
    node("Relu", ["middle"], "y"),
  ]);
  await open(page, bytes);
  await page.getByLabel("x, axis 0").fill("2");
  await page.getByText("More options").click();
  await page.getByLabel("Start the model here").fill("middle");
  await page.getByLabel("middle, axis 0").fill("3");
  assert.equal(await page.getByLabel("x, axis 0").count(), 0);
  await saveOnPage(page);
  assert.match(await page.locator(".outcome").textContent(), /middlefloat32 \[3, 4\]/);
});

test("a double click or a double tap saves once", async (page) => {
  await open(page);
  await page.evaluate(() => {
    window.saved = [];
    HTMLAnchorElement.prototype.click = function () {
      window.saved.push(this.download);
    };
  });
  const tapTwice = async (button) => {
    button.click();
    await null;
    button.click();
  };
  for (const press of [(button) => button.dblclick(), (button) => button.evaluate(tapTwice)]) {
    await convertButton(page).click({ trial: true });
    await press(convertButton(page));
    await page.getByText("✓ Saved m.tflite").waitFor();
    await convertButton(page).waitFor();
    assert.deepEqual(await page.evaluate(() => window.saved.splice(0)), ["m.tflite"]);
    await outlastDoubleClick(page);
  }
});

test("each image can have a layout of its own", async (page) => {
  const shape = [1, 3, 4, 5];
  const bytes = onnxModel({ x: shape }, { y: shape }, [node("Relu", ["x"], "y")]);
  await open(page, bytes);
  await page.getByLabel("Image layout").selectOption("each");
  await page.getByRole("combobox", { name: /^x/ }).selectOption("nhwc");
  const [model] = place({ "m.onnx": bytes });
  assertSameBytes((await saveOnPage(page)).path, converted(model, "tflite", "--io-layout", "x=nhwc"));
});

test("a size that the file fixes can be changed or freed", async (page) => {
  const bytes = onnxModel({ x: [1, 4] }, { y: [1, 4] }, [node("Tanh", ["x"], "y")]);
  await open(page, bytes);
  await page.getByText("More options").click();
  await page.getByLabel("Shape of x").fill("?, 6");
  const [model] = place({ "m.onnx": bytes });
  assertSameBytes((await saveOnPage(page)).path, converted(model, "tflite", "--input-shape", "?,6"));
});

test("a model whose ops hold its scales can be dequantized, or get integer ends", async (page) => {
  const [samples] = place({ "x.npy": npy([2, 3, 32, 32]) });
  const model = converted(example, "onnx", "--quantize", "int8", "--calibration", samples);
  await open(page, fs.readFileSync(model));
  await page.getByRole("combobox", { name: "Inputs and outputs" }).selectOption("int8");
  assertSameBytes((await saveOnPage(page)).path, converted(model, "tflite", "--io-type", "int8"));
  await page.getByRole("combobox", { name: "Inputs and outputs" }).selectOption("");
  await page.getByLabel("Dequantize to float").check();
  assertSameBytes((await saveOnPage(page)).path, converted(model, "tflite", "--dequantize"));
});

test("a float result is held to the largest error too", async (page) => {
  await open(page);
  await page.getByLabel("Largest error").fill("2%");
  await saveOnPage(page);
  await page.getByRole("button", { name: "Verify" }).click();
  await page.locator(".outcome .notice.good", { hasText: "0.02 is allowed" }).waitFor();
});

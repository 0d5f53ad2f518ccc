// Trying a model shows what the source and the result make of one input, side by side.
import assert from "node:assert/strict";
import fs from "node:fs";
import { tryOn } from "tensorferry";
import { node, onnxModel } from "../../scripts/models/onnx.mjs";
import { noise, npy } from "../../scripts/models/wire.mjs";
import { converted, example, noisyPng } from "../support/hosts.mjs";
import { drop, screenTests, singleFile } from "../support/page.mjs";
import { zipOf } from "../support/zip.mjs";

const test = screenTests();
const side = (page, name) => page.getByRole("figure", { name: `The ${name}'s output` });

async function startTrying(page, files, prepare) {
  await page.goto(singleFile);
  await drop(page, files);
  await prepare?.();
  await page.getByRole("button", { name: "Try it" }).click();
}

async function assertSideBySide(page) {
  const [source, result] = [await side(page, "source").boundingBox(), await side(page, "result").boundingBox()];
  assert.ok(source.y === result.y && source.x >= 0 && result.x + result.width <= page.viewportSize().width);
}

test("a classifier shows its top classes by their labels", async (page) => {
  const labels = "ant bee cat dog eel fox gnu hen ibis jay".split(" ");
  await startTrying(page, { "m.onnx": fs.readFileSync(example), "labels.txt": labels.join("\n") }, async () => {
    await page.locator("input[value=onnx]").check();
    await page.getByLabel("Quantize").selectOption("fp16");
  });
  await drop(page, { "photo.png": noisyPng(1) });
  await page.getByRole("dialog").getByLabel("Pixels become").selectOption("−1 to 1");
  await page.getByText("✓ The same top class").waitFor();
  const options = { data: { "photo.png": noisyPng(1) }, mean: [127.5], std: [127.5] };
  const { values } = (await tryOn(example, converted(example, "ms"), options)).outputs[0].source;
  const best = [...values.keys()].sort((a, b) => values[b] - values[a]).slice(0, 5);
  for (const name of ["source", "result"])
    assert.deepEqual(
      await side(page, name).locator(".name").allTextContents(),
      best.map((index) => labels[index]),
    );
  await assertSideBySide(page);
});

test("an image output shows as an image, also if the result has another layout", async (page) => {
  const shape = [1, 3, 41, 41];
  await startTrying(page, { "m.onnx": onnxModel({ x: shape }, { y: shape }, [node("Relu", ["x"], "y")]) }, async () => {
    await page.getByLabel("Image layout").selectOption("nhwc");
    await page.getByText("Pixels and labels").click();
    await page.getByLabel("Pixels become").selectOption("0 to 1");
  });
  await drop(page, { "photo.png": noisyPng(2) });
  const pixelsOf = (canvas) => [...canvas.getContext("2d").getImageData(0, 0, 41, 41).data];
  const photo = await page.getByRole("img", { name: "photo.png" }).evaluate(pixelsOf);
  for (const name of ["source", "result"])
    assert.deepEqual(await side(page, name).getByRole("img").evaluate(pixelsOf), photo);
  await assertSideBySide(page);
});

test("any other output shows as a plot, for each sample of an array", async (page) => {
  await startTrying(page, { "m.onnx": onnxModel({ x: [64] }, { y: [64] }, [node("Neg", ["x"], "y")]) });
  await drop(page, { "wrong.npy": npy([5]) });
  await page.getByRole("dialog").getByRole("alert").getByText("does not fit input x").waitFor();
  await drop(page, { "x.npy": npy([2, 64]) });
  await page.getByLabel("Sample, of 2").press("ArrowUp");
  const bytes = noise([2, 64]);
  const lowest = -Math.max(...new Float32Array(bytes.buffer, bytes.byteOffset + 256, 64));
  await page.getByText(`64 values, from ${Number(lowest.toPrecision(3))} to`).waitFor();
  await page.getByText("The largest difference is 0.").waitFor();
  await assertSideBySide(page);
  await page.keyboard.press("Escape");
  await page.getByRole("dialog").waitFor({ state: "detached" });
});

test("rows of boxes or of tokens show as plots, not as images", async (page) => {
  const shapes = { tokens: [1, 30, 20], boxes: [1, 1, 100, 6] };
  const nodes = [node("Neg", ["x"], "tokens"), node("Neg", ["z"], "boxes")];
  await startTrying(page, { "m.onnx": onnxModel({ x: shapes.tokens, z: shapes.boxes }, shapes, nodes) });
  await drop(page, { "both.npz": zipOf({ "x.npy": npy(shapes.tokens), "z.npy": npy(shapes.boxes) }) });
  for (const name of Object.keys(shapes)) assert.equal(await page.getByLabel(`Show ${name} as`).inputValue(), "Plot");
});

// The page holds what it is given, in any order, and a drop closes the open model only for another model.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { openModel, saveOnPage } from "../../scripts/lib/browser.mjs";
import { convolutions } from "../../scripts/models/convolutions.mjs";
import { externalLayers, node, onnxModel, weights } from "../../scripts/models/onnx.mjs";
import { noise, npy } from "../../scripts/models/wire.mjs";
import { assertSameBytes, converted, example, noisyPng, place } from "../support/hosts.mjs";
import { drop, outlastDoubleClick, pageTests, screenTests, singleFile } from "../support/page.mjs";
import { teachableMachineZip } from "../support/teachable_machine.mjs";
import { zipOf } from "../support/zip.mjs";

const test = screenTests();
const small = { layers: 1, channels: 4 };
const classifier = fs.readFileSync(example);

const notice = (page, text) => page.locator(".files .notice", { hasText: text }).waitFor();
const inFolder = (folder, files) =>
  Object.fromEntries(Object.entries(files).map(([name, one]) => [folder + name, one]));

async function assertSaves(page, name, model, ...flags) {
  const download = await saveOnPage(page);
  assert.equal(download.name, name);
  assertSameBytes(download.path, converted(model, "tflite", ...flags));
}

test("the halves of a Caffe model ask for each other, in either order", async (page) => {
  const { "model.prototxt": text, "model.caffemodel": trained } = convolutions.caffe(small);
  const halves = [{ "NET.PROTOTXT": text }, { "NET.CAFFEMODEL": trained }];
  const [model] = place(Object.assign({}, ...halves));
  await page.goto(singleFile);
  for (const [first, second] of [halves, halves.toReversed()]) {
    await drop(page, first);
    await notice(page, new RegExp(Object.keys(second)[0], "i"));
    await drop(page, second);
    await assertSaves(page, "NET.tflite", model);
    await page.getByRole("button", { name: "Open another" }).click();
  }
});

test("companions come in any order, all that are missing are named, and each can be removed", async (page) => {
  const names = ["a", "b", "c"];
  const parts = names.map((name) => weights(name, [4], { location: `${name}.bin` }));
  const files = {
    "sum.onnx": onnxModel({ x: [4] }, { y: [4] }, [node("Sum", ["x", ...names], "y")], parts),
    ...Object.fromEntries(names.map((name, index) => [`${name}.bin`, noise([4], index + 1)])),
  };
  const dropOne = (name) => drop(page, { [name]: files[name] });
  await page.goto(singleFile);
  await dropOne("b.bin");
  await dropOne("sum.onnx");
  await notice(page, "also needs a.bin, c.bin");
  await dropOne("c.bin");
  await dropOne("a.bin");
  await page.getByRole("region", { name: "Files" }).getByText("Model: 4 files").click();
  await page.getByRole("button", { name: "Remove c.bin" }).click();
  await notice(page, "also needs c.bin");
  await dropOne("c.bin");
  await assertSaves(page, "sum.tflite", place(files)[0]);
});

test("a whole model does not lend its weights to one that lacks them", async (page) => {
  const whole = { "model.onnx": externalLayers("w.bin", { layers: 2, width: 8 }), "w.bin": noise([2, 8, 8]) };
  await page.goto(singleFile);
  await drop(page, { "model.onnx": externalLayers("w.bin", { layers: 1, width: 8 }) });
  await notice(page, "also needs w.bin");
  await drop(page, inFolder("second/", whole));
  await assertSaves(page, "second.tflite", place(whole)[0]);
});

test("photos among other files keep the model and its options, and add up across folders and drops", async (page) => {
  const photos = { "1.png": noisyPng(1), "2.png": noisyPng(2), "3.png": noisyPng(3) };
  await page.goto(singleFile);
  await drop(page, { "m.onnx": classifier });
  await page.getByLabel("Quantize").selectOption("int8");
  await drop(page, {
    "photos/a/1.png": photos["1.png"],
    "photos/b/2.png": photos["2.png"],
    "photos/Thumbs.db": noise([64]),
    "photos/cat.webp": "RIFF....WEBP",
  });
  await drop(page, { "z.png": photos["3.png"], "labels.txt": [..."0123456789"].join("\n") });
  await page.getByText("3 files of samples").waitFor();
  assert.match(await page.locator(".files").textContent(), /Labelslabels.txt.*Not usedphotos\/Thumbs.db/);
  await page.getByRole("button", { name: "Remove labels.txt" }).click();
  await page.getByLabel("Pixels become").selectOption("0 to 1");
  const flags = ["--quantize", "int8", "--calibration", path.dirname(place(photos)[0]), "--mean", "0", "--std", "255"];
  await assertSaves(page, "m.tflite", example, ...flags);

  await drop(page, { "broken.onnx": classifier.subarray(0, 3000) });
  await notice(page, "broken.onnx");
  assert.equal(await page.getByLabel("Quantize").inputValue(), "int8");
});

test("a model is found in a subfolder or a zip from Windows, and the result is named after it", async (page) => {
  const web = { "metadata.json": "{}", ...convolutions.tfjs(small) };
  const [, model] = place(web);
  await page.goto(singleFile);
  await drop(page, {
    "all/README.md": "A model",
    "all/x.npz": zipOf({ "x.npy": npy([4]) }),
    "all/net/m.onnx": classifier,
  });
  await assertSaves(page, "m.tflite", example);
  await drop(page, { "download.zip": zipOf(inFolder("export\\faces\\", web)) });
  await assertSaves(page, "faces.tflite", model);
  await drop(page, inFolder("hands/", web));
  await assertSaves(page, "hands.tflite", model);
});

test("a zip from Teachable Machine and some photos give int8 with its labels", async (page) => {
  const zip = { "pets.zip": teachableMachineZip(["Cat", "Hot dog"]) };
  const photos = { "1.png": noisyPng(1), "2.png": noisyPng(2) };
  await page.goto(singleFile);
  await drop(page, zip);
  await page.getByLabel("Quantize").selectOption("int8");
  await drop(page, photos);
  await page.getByText("2 files of samples").waitFor();
  const download = await saveOnPage(page);
  const flags = ["--quantize", "int8", "--calibration", path.dirname(place(photos)[0])];
  assertSameBytes(download.path, converted(place(zip)[0], "tflite", ...flags));
  assert.ok(fs.readFileSync(download.path).includes("Cat\nHot dog\n"));
});

test("a source that was overwritten is not saved as it used to be", async (page) => {
  const [model] = place({ "m.onnx": classifier });
  await page.goto(singleFile);
  await openModel(page, [model]);
  await saveOnPage(page);
  await outlastDoubleClick(page);
  fs.writeFileSync(
    model,
    classifier.map((byte, index) => (index === classifier.length >> 1 ? byte ^ 1 : byte)),
  );
  await page.getByRole("button", { name: "Convert and save" }).click();
  await page.getByRole("alert").getByText("m.onnx was changed").waitFor();
  await openModel(page, [model]);
  await assertSaves(page, "m.tflite", model);
});

// Only Chromium's driver can drag from the disk.
pageTests("chromium")("the single file reads a folder that is dragged from the disk", async (page) => {
  const [model] = place(convolutions.tfjs(small));
  await page.goto(singleFile);
  const driver = await page.context().newCDPSession(page);
  const data = { items: [], files: [path.dirname(model)], dragOperationsMask: 1 };
  for (const type of ["dragEnter", "dragOver", "drop"])
    await driver.send("Input.dispatchDragEvent", { type, x: 100, y: 100, data });
  await assertSaves(page, `${path.basename(path.dirname(model))}.tflite`, model);
});

// The page's downloads are the CLI's files, byte for byte, with no network.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { convertOnPage, openModel, serveSite } from "../../scripts/lib/browser.mjs";
import { convolutions } from "../../scripts/models/convolutions.mjs";
import { externalLayers } from "../../scripts/models/onnx.mjs";
import { noise } from "../../scripts/models/wire.mjs";
import { assertSameBytes, cli, converted, example, largeModel, place } from "../support/hosts.mjs";
import { isFirefox, outlastDoubleClick, pageTests, singleFile } from "../support/page.mjs";
import { zipOf } from "../support/zip.mjs";

const test = pageTests();
const small = { layers: 2, channels: 4 };

/** Loads the site once, then takes its server and the network away. */
async function installSite(page) {
  const { address, stop } = await serveSite();
  await page.goto(address);
  await page.waitForFunction(() => navigator.serviceWorker.controller).finally(stop);
  await page.context().setOffline(true);
  await page.reload();
}

async function assertConvertsLikeCli(page, model, to) {
  assertSameBytes((await convertOnPage(page, to)).path, converted(model, to));
  await page.getByRole("button", { name: "Open another" }).click();
}

async function convertEveryFormat(page) {
  const sources = [
    ...Object.values(convolutions).map((make) => place(make(small))),
    ...["tflite", "ms", "circle"].map((to) => [converted(example, to)]),
  ];
  for (const [index, files] of sources.entries()) {
    await openModel(page, files);
    await assertConvertsLikeCli(page, files[0], ["tflite", "ms", "onnx", "circle"][index % 4]);
  }
}

test("an ncnn pair downloads as one zip, which opens again", async (page) => {
  await page.goto(singleFile);
  await openModel(page, [example]);
  const download = await convertOnPage(page, "ncnn");
  await page.getByText("ncnn 20240410 or later").waitFor();
  const [archive] = place({ [download.name]: fs.readFileSync(download.path) });
  await page.getByRole("button", { name: "Open another" }).click();
  await openModel(page, [archive]);
  await assertConvertsLikeCli(page, archive, "onnx");
});

test("the installed site converts every source format offline", async (page) => {
  await installSite(page);
  await convertEveryFormat(page);
});

test("the single file converts every source format from file://", async (page) => {
  await page.context().setOffline(true);
  await page.goto(singleFile);
  await convertEveryFormat(page);
});

test("a folder, a zip, a drop and a paste open like picked files", async (page) => {
  await page.goto(singleFile);
  const files = convolutions.tfjs(small);
  const [model] = place(files);
  // Firefox's driver cannot pick a folder.
  if (!isFirefox(page)) {
    await page.locator("input[webkitdirectory]").setInputFiles(path.dirname(model));
    await assertConvertsLikeCli(page, model, "tflite");
  }

  const inFolder = Object.fromEntries(Object.entries(files).map(([name, content]) => [`net/${name}`, content]));
  await openModel(page, place({ "net.zip": zipOf(inFolder) }));
  await assertConvertsLikeCli(page, model, "tflite");

  for (const type of ["drop", "paste"]) {
    const send = ([type, bytes]) => {
      const data = new DataTransfer();
      data.items.add(new File([new Uint8Array(bytes)], "m.onnx"));
      // Firefox's ClipboardEvent cannot be given files.
      dispatchEvent(Object.assign(new Event(type), { [type === "drop" ? "dataTransfer" : "clipboardData"]: data }));
    };
    await page.evaluate(send, [type, [...fs.readFileSync(example)]]);
    await assertConvertsLikeCli(page, example, "ms");
  }
});

test("a missing companion is asked for by name", async (page) => {
  await page.goto(singleFile);
  const [model, shard] = place(convolutions.tfjs(small));
  await page.locator("input[type=file]").first().setInputFiles(model);
  assert.match(await page.getByRole("alert").textContent(), /also needs shard.bin/);
  await openModel(page, [shard]);
  await assertConvertsLikeCli(page, model, "onnx");
});

test("a companion that a zip lacks can be added", async (page) => {
  await page.goto(singleFile);
  const files = convolutions.tfjs(small);
  const [model, shard] = place(files);
  const archive = place({ "net.zip": zipOf({ "model.json": files["model.json"] }) });
  await page.locator("input[type=file]").first().setInputFiles(archive);
  assert.match(await page.getByRole("alert").textContent(), /also needs .*shard.bin/);
  await openModel(page, [shard]);
  await assertConvertsLikeCli(page, model, "onnx");
});

test("of several models, the user picks one", async (page) => {
  await page.goto(singleFile);
  const models = { ...convolutions.onnx(small), "other.onnx": fs.readFileSync(example) };
  for (const files of [models, { "both.zip": zipOf(models) }]) {
    await page.locator("input[type=file]").first().setInputFiles(place(files));
    await page.getByRole("button", { name: /^(both.zip.)?other.onnx/ }).click();
    await page.getByRole("button", { name: "Convert and save other.tflite" }).waitFor();
    await assertConvertsLikeCli(page, example, "circle");
    await page.reload();
  }
});

test("weights that span blocks of every size arrive whole, copied or transposed", async (page) => {
  const [layers, width] = [3, 1900];
  const files = place({
    "model.onnx": externalLayers("weights.bin", { layers, width }),
    "weights.bin": noise([layers, width, width]),
  });
  await page.goto(singleFile);
  await openModel(page, files);
  for (const to of ["tflite", "onnx"]) assertSameBytes((await convertOnPage(page, to)).path, converted(files[0], to));
});

test("cancelling, or a source that changes, saves nothing, and the page goes on", async (page) => {
  await page.goto(singleFile);
  const [files, downloads] = [largeModel(12), []];
  page.on("download", (download) => downloads.push(download));
  await openModel(page, files);
  // The work is held up, so that it cannot end before it is cancelled.
  await page.evaluate(() => {
    const post = Worker.prototype.postMessage;
    Worker.prototype.postMessage = function (message) {
      if (message.call !== "read") return post.call(this, message);
      Worker.prototype.postMessage = post;
      window.isHeldUp = true;
    };
  });
  await page.getByRole("button", { name: "Convert and save" }).click();
  await page.getByText(/^0 bytes of|Converting the graph/).waitFor();
  await page.waitForFunction(() => window.isHeldUp);
  await outlastDoubleClick(page);
  await page.getByRole("button", { name: "Cancel" }).click();
  await page.getByText("Cancelled. Nothing was saved.").waitFor();
  await outlastDoubleClick(page);
  fs.truncateSync(files[1], 100);
  await page.getByRole("button", { name: "Convert and save" }).click();
  assert.match(await page.getByRole("alert").textContent(), /weights.bin.* was changed/);
  assert.deepEqual(downloads, []);
  await page.getByRole("button", { name: "Open another" }).click();
  await openModel(page, [example]);
  await assertConvertsLikeCli(page, example, "ms");
});

test("a result past 2 GB streams to disk as one zip, also where a stream cannot be transferred", async (page) => {
  await page.addInitScript(() => {
    for (const { prototype } of [window.ServiceWorker ?? [], MessagePort, Worker].flat()) {
      const post = prototype.postMessage;
      prototype.postMessage = function (message, options = []) {
        if ((options.transfer ?? options).some((item) => item instanceof ReadableStream))
          throw new DOMException("as in Safari", "DataCloneError");
        post.call(this, message, options);
      };
    }
  });
  await installSite(page);
  const files = largeModel(33);
  await openModel(page, files);
  const download = await convertOnPage(page, "onnx");
  assert.equal(download.name, "model.converted.onnx.zip");
  assert.ok(fs.statSync(download.path).size >= fs.statSync(files[1]).size);
  assert.equal(JSON.parse(cli("inspect", download.path, "--json").stdout).ops.Tanh, 33);
});

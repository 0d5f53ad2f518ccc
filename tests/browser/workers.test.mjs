// Samples run on several workers in a page that has no special headers.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { assertSameBytes, converted, example, newFolder, noisyPng, place, root } from "../support/hosts.mjs";
import { pageTests, serveFolder } from "../support/page.mjs";

const test = pageTests();
const photos = Object.fromEntries(Array.from({ length: 12 }, (_, index) => [`${index}.png`, noisyPng(index + 1)]));
const flags = ["--quantize", "int8", "--calibration", path.dirname(place(photos)[0]), "--mean", "0", "--std", "255"];

/** Runs in the page. After `mostWorkers`, no worker starts. */
async function quantize({ model, samples, mostWorkers }) {
  let started = 0;
  const busy = new Set();
  window.Worker = class extends Worker {
    constructor(...args) {
      if (++started > mostWorkers) throw new Error("no more workers");
      super(...args);
    }

    postMessage(request) {
      if (request.call === "run") busy.add(this);
      super.postMessage(request);
    }
  };
  const { convert } = await import("/browser.js");
  const calibration = samples.map(([name, bytes]) => new File([new Uint8Array(bytes)], name));
  const options = { to: "tflite", quantize: "int8", calibration, mean: [0], std: [255], verify: true, workers: 3 };
  const result = await convert(new Uint8Array(model), options);
  return { bytes: [...(await result.bytes())], busyWorkers: busy.size };
}

for (const mostWorkers of [3, 1]) {
  test(`int8 has the command line's bytes if ${mostWorkers} of 3 workers can start`, async (page, t) => {
    const folder = newFolder();
    for (const name of ["browser.js", "wasm.js"])
      fs.copyFileSync(path.join(root, "dist", name), path.join(folder, name));
    fs.writeFileSync(path.join(folder, "index.html"), '<!doctype html><link rel="icon" href="data:,">');
    await page.goto(`${await serveFolder(t, folder)}/index.html`);
    const samples = Object.entries(photos).map(([name, bytes]) => [name, [...bytes]]);
    const found = await page.evaluate(quantize, { model: [...fs.readFileSync(example)], samples, mostWorkers });
    assertSameBytes(found.bytes, converted(example, "tflite", ...flags, "--workers", "1"));
    assert.equal(found.busyWorkers, mostWorkers);
  });
}

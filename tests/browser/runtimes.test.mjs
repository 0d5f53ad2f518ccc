// Results run in the runtimes that web apps load them with.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { build } from "esbuild";
import { node, onnxModel, weights } from "../../scripts/models/onnx.mjs";
import { noise } from "../../scripts/models/wire.mjs";
import { converted, newFolder, place, root } from "../support/hosts.mjs";
import { pageTests, serveFolder } from "../support/page.mjs";

const test = pageTests();

const nodes = [node("Gather", ["table", "ids#"], "rows"), node("Tanh", ["rows"], "y")];
const [source] = place({
  "m.onnx": onnxModel({ "ids#": [1, 3] }, { y: [1, 3, 4] }, nodes, [weights("table", [5, 4])]),
});

const ids = [4, 0, 2];
const table = new Float32Array(noise([5, 4]).buffer);
const expected = ids.flatMap((id) => [...table.subarray(4 * id, 4 * id + 4)].map(Math.tanh));

/** Runs a model in an app whose program sets `window.run`, and which serves a folder of its runtime as runtime/. */
async function assertRuns(page, t, { program, runtime, model }) {
  const app = newFolder();
  await build({
    stdin: { contents: program, resolveDir: root },
    bundle: true,
    format: "esm",
    outfile: path.join(app, "app.js"),
  });
  fs.writeFileSync(
    path.join(app, "index.html"),
    '<link rel="icon" href="data:,"><script type="module" src="app.js"></script>',
  );
  fs.symlinkSync(path.join(root, "node_modules", runtime), path.join(app, "runtime"));
  fs.copyFileSync(model, path.join(app, "model"));
  await page.goto(`${await serveFolder(t, app)}/index.html`);
  await page.waitForFunction(() => window.run);
  const actual = await page.evaluate((ids) => window.run(ids), ids);
  assert.equal(actual.length, expected.length);
  for (const [index, number] of expected.entries()) assert.ok(Math.abs(actual[index] - number) < 1e-5, `${actual}`);
}

test("LiteRT.js runs a model whose int64 input was narrowed", (page, t) =>
  assertRuns(page, t, {
    model: converted(source, "tflite", "--io-type", "int32"),
    runtime: "@litertjs/core/wasm",
    program: `import { loadAndCompile, loadLiteRt, Tensor } from "@litertjs/core";
      console.error = console.info; // its log of what it loads goes to standard error
      window.run = async (ids) => {
        await loadLiteRt("/runtime/");
        const model = await loadAndCompile("/model", { accelerator: "wasm" });
        const [y] = await model.run([new Tensor(Int32Array.from(ids), [1, 3])]);
        return [...y.toTypedArray()];
      };`,
  }));

test("ONNX Runtime Web runs a model that was fitted to it", (page, t) =>
  assertRuns(page, t, {
    model: converted(source, "onnx", "--target", "ort-web"),
    runtime: "onnxruntime-web/dist",
    program: `import { env, InferenceSession, Tensor } from "onnxruntime-web/wasm";
      env.wasm.wasmPaths = "/runtime/";
      window.run = async (ids) => {
        const session = await InferenceSession.create("/model");
        const { y } = await session.run({ "ids#": new Tensor("int32", Int32Array.from(ids), [1, 3]) });
        return [...y.data];
      };`,
  }));

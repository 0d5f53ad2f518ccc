// The packed package, installed in an empty folder outside the checkout.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { writeFiles } from "../../scripts/models/convolutions.mjs";
import { deepChain } from "../../scripts/models/onnx.mjs";
import { assertSameBytes, converted, example, root } from "../support/hosts.mjs";
import { installPackage } from "../support/install.mjs";

const app = installPackage();
const run = (program, ...args) => execFileSync(program, args, { cwd: app, encoding: "utf8" });
const packedExample = "node_modules/tensorferry/examples/classifier.onnx";

test("it brings no other package", () => {
  assert.deepEqual(
    fs.readdirSync(path.join(app, "node_modules")).filter((name) => !name.startsWith(".")),
    ["tensorferry"],
  );
});

test("its command converts the example", () => {
  run(path.join(app, "node_modules/.bin/tensorferry"), "convert", packedExample, "-o", "out.ms");
  assertSameBytes(path.join(app, "out.ms"), converted(example, "ms"));
});

test("the README's program runs", () => {
  const [, program] = /```js\n(.*?)```/s.exec(fs.readFileSync(path.join(root, "README.md"), "utf8"));
  fs.writeFileSync(path.join(app, "readme.mjs"), program.replace("examples/classifier.onnx", packedExample));
  run(process.execPath, "readme.mjs");
  assertSameBytes(path.join(app, "classifier.tflite"), converted(example, "tflite", "--dim", "batch=1"));
});

test("the manual's Vite plugin converts during a build", () => {
  const [config] = /\/\/ vite.config.js.*?(?=```)/s.exec(fs.readFileSync(path.join(root, "docs/api.md"), "utf8"));
  writeFiles(app, {
    "vite.config.js": config,
    "index.html":
      '<script type="module">import a from "./model.onnx"; import b from "./fixed.onnx"; console.log(a, b)</script>',
    "model.onnx": fs.readFileSync(example),
    "fixed.onnx": deepChain(2),
  });
  run(path.join(root, "node_modules/.bin/vite"), "build");
  const [fixed, batched] = fs
    .readdirSync(path.join(app, "dist/assets"))
    .filter((name) => name.endsWith(".tflite"))
    .map((name) => path.join(app, "dist/assets", name))
    .sort((a, b) => fs.statSync(a).size - fs.statSync(b).size);
  assertSameBytes(fixed, converted(path.join(app, "fixed.onnx"), "tflite"));
  assertSameBytes(batched, converted(example, "tflite", "--dim", "batch=1"));
});

test("it holds every file that its README and docs link to", () => {
  const installed = path.join(app, "node_modules/tensorferry");
  for (const page of fs.readdirSync(installed, { recursive: true }).filter((name) => name.endsWith(".md"))) {
    const text = fs.readFileSync(path.join(installed, page), "utf8").replaceAll(/```.*?```|`.*?`/gs, "");
    for (const [, link] of text.matchAll(/\]\((?!https?:|#)([^)#]+)/g))
      assert.ok(fs.existsSync(path.join(installed, path.dirname(page), link)), `${page} links to ${link}`);
  }
});

test("publint and attw accept it", () => {
  const tarball = fs.readdirSync(app).find((name) => name.endsWith(".tgz"));
  run(path.join(root, "node_modules/.bin/publint"), "run", tarball, "--strict");
  run(path.join(root, "node_modules/.bin/attw"), tarball, "--profile", "esm-only", "--no-definitely-typed");
});

test("it is under 8 MB without the page, and runs no script when installed", () => {
  const installed = path.join(app, "node_modules/tensorferry");
  const files = fs.readdirSync(installed, { recursive: true }).filter((name) => !name.startsWith("dist/web"));
  const size = files.reduce((sum, name) => sum + fs.statSync(path.join(installed, name)).size, 0);
  assert.ok(size < 8e6, `it is ${size} bytes`);
  const { packages } = JSON.parse(fs.readFileSync(path.join(app, "package-lock.json")));
  assert.equal(packages["node_modules/tensorferry"].hasInstallScript, undefined);
});

for (const [host, module, use] of [
  ["Node", "nodenext", 'await result.save("m.ms")'],
  ["a bundler", "preserve", "result.close()"],
]) {
  test(`its types are strict for ${host}`, () => {
    const program = `import { convert, type Report } from "tensorferry";
      const result = await convert(new Uint8Array(), { to: "ms", inputShapes: { x: [1, null] } });
      export const report: Report = result.report;
      ${use};
      // @ts-expect-error: not a format
      await convert(new Uint8Array(), { to: "coreml" });`;
    fs.writeFileSync(path.join(app, "use.mts"), program);
    run(
      path.join(root, "node_modules/.bin/tsc"),
      "--noEmit",
      "--strict",
      "--target",
      "es2023",
      "--module",
      module,
      "use.mts",
    );
  });
}

// The packed package, installed in an empty folder outside the checkout.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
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

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join, sep } from "node:path";
import { test } from "node:test";

const root = join(import.meta.dirname, "../../src");
const layers = ["base", "ir", "ops", "eval", "rewrite", "passes", "formats", "api"];
const sources = readdirSync(root, { recursive: true })
  .filter((path) => /\.(h|cpp)$/.test(path))
  .map((path) => ({ path, layer: layers.indexOf(path.split(sep)[0]), text: readFileSync(join(root, path), "utf8") }));

test("each folder includes only those before it", () => {
  const faults = sources.flatMap(({ path, layer, text }) =>
    [...text.matchAll(/^#include "(\w+)\//gm)]
      .filter(([, folder]) => layer < 0 || layers.indexOf(folder) > layer)
      .map(([, folder]) => `${path} includes ${folder}`),
  );
  assert.deepEqual(faults, []);
});

test("no code outside formats and api names a format", () => {
  const code = (text) => text.replaceAll(/\/\/.*/g, "");
  const faults = sources
    .filter(
      ({ layer, text }) =>
        layer < layers.indexOf("formats") && /onnx|tflite|circle|mindspore|tensorflow|mnn|ncnn|caffe/i.test(code(text)),
    )
    .map(({ path }) => path);
  assert.deepEqual(faults, []);
});

test("the library puts every family of rules in order", () => {
  const library = readFileSync(join(root, "rewrite/library.cpp"), "utf8");
  const families = sources.flatMap(({ text }) => text.match(/\w+(Lowering|Simplification|Fusion)s(?=\(\) \{)/g) ?? []);
  assert.notDeepEqual(families, []);
  assert.deepEqual(
    families.filter((family) => !new RegExp(`${family}[,}]`).test(library) && !library.includes(`${family}() {`)),
    [],
  );
});

test("the core spells no flag", () => {
  const names = [...readFileSync(join(root, "../wasm/cli/flags.ts"), "utf8").matchAll(/^ {2}\["([a-z-]+)"/gm)];
  const flag = new RegExp(`--(${names.map(([, name]) => name).join("|")})\\b`);
  assert.deepEqual(
    sources.filter(({ text }) => flag.test(text)).map(({ path }) => path),
    [],
  );
});

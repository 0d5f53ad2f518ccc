import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import { root } from "../support/hosts.mjs";

// The self-contained page holds all that the site loads, so it stands for the site too.
for (const [file, budget] of [
  ["dist/tensorferry.wasm", 1_600_000],
  ["dist/web/tensorferry.html", 1_800_000],
]) {
  test(`${file} is at most ${budget / 1000} KB gzipped`, (t) => {
    const size = gzipSync(fs.readFileSync(path.join(root, file)), { level: 9 }).length;
    t.diagnostic(`${Math.round(size / 1000)} KB`);
    assert.ok(size <= budget, `it is ${size} bytes`);
  });
}

// Fuzzes each reader, or those named, for ten minutes: `npm run fuzz -- onnx --seconds 60`.
import fs from "node:fs";
import path from "node:path";
import { parseArgs } from "node:util";
import { buildPreset } from "./lib/cmake.mjs";
import { fuzz } from "./lib/fuzz.mjs";
import { main, root } from "./lib/process.mjs";
import { toolchain } from "./lib/toolchain.mjs";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { seconds: { type: "string", default: "600" } },
});

/** @param {string} format */
function argumentsFor(format) {
  const corpus = path.join(root, "build/corpus", format);
  fs.mkdirSync(corpus, { recursive: true });
  return [`-max_total_time=${values.seconds}`, corpus];
}

await main(async () => {
  const tools = await toolchain({ tests: true });
  await buildPreset("fuzz", tools, "convert_fuzzer");
  await fuzz({ preset: "fuzz", argumentsFor, formats: positionals.length > 0 ? positionals : undefined }, tools.env);
});

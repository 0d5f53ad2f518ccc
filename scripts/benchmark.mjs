// Measures time and peak memory against a file copy, and against other converters. See docs/benchmarks.md.
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { pathToFileURL } from "node:url";
import { parseArgs } from "node:util";
import { cli, generatedInputs } from "./benchmark/inputs.mjs";
import { launch, saveOnPage } from "./lib/browser.mjs";
import { capture, Failure, main, root, which } from "./lib/process.mjs";

/** @typedef {{ seconds: number, megabytes?: number }} Cost */
/** @typedef {(files: string[], output: string, to: string) => Promise<Cost>} Way */

const { values: flags, positionals: models } = parseArgs({
  allowPositionals: true,
  options: {
    only: { type: "string", default: "" },
    to: { type: "string", default: "tflite,ms,onnx,circle" },
    through: { type: "string", default: "cli,api" },
    peer: { type: "string", multiple: true, default: [] },
    quantize: { type: "string" },
    calibration: { type: "string" },
    pause: { type: "string", default: "2" },
    runs: { type: "string", default: "5" },
  },
});

const work = fs.mkdtempSync(path.join(os.tmpdir(), "tensorferry-benchmark-"));

/**
 * A whole process, start-up included.
 * @param {string[]} command
 * @param {NodeJS.ProcessEnv} [variables]
 * @returns {Promise<Cost>}
 */
async function measure(command, variables) {
  const record = path.join(work, "kilobytes");
  const start = performance.now();
  await capture(["time", "-f", "%M", "-o", record, ...command], {
    cwd: process.cwd(),
    env: { ...process.env, ...variables },
  });
  return { seconds: (performance.now() - start) / 1000, megabytes: Number(fs.readFileSync(record, "utf8")) / 1024 };
}

/** @param {() => Promise<unknown>} action */
async function timed(action) {
  const start = performance.now();
  await action();
  return { seconds: (performance.now() - start) / 1000 };
}

const { quantize, calibration } = flags;
const quantizingFlags = Object.entries({ quantize, calibration }).flatMap(([name, value]) =>
  value ? [`--${name}`, value] : [],
);

/** @param {(page: import("playwright-core").Page) => Promise<Cost>} use */
async function onPage(use) {
  const browser = await launch("chromium");
  try {
    const page = await browser.newPage();
    await page.goto(pathToFileURL(path.join(root, "dist/web/tensorferry.html")).href);
    await page.getByText("TFLite").first().waitFor();
    return await use(page);
  } finally {
    await browser.close();
  }
}

/**
 * @param {import("playwright-core").Page} page
 * @param {string[]} files
 * @param {string} to
 */
async function fillIn(page, files, to) {
  await page
    .locator("input[type=file]")
    .first()
    .setInputFiles([...files, calibration ?? []].flat());
  await page.locator(`input[value=${to}]`).check();
  if (quantize) await page.getByLabel("Quantize").selectOption(quantize);
}

/** @type {Record<string, Way>} */
const ways = {
  cli: ([model = ""], output) => measure([...cli, "convert", model, "-o", output, ...quantizingFlags]),
  // In this process, which has already started.
  async api([model], output, to) {
    const { convert } = await import(pathToFileURL(path.join(root, "dist/node.js")).href);
    return timed(async () => (await convert(model, { to, quantize, calibration })).save(output));
  },
  // From the click to the saved file.
  page: (files, _, to) =>
    onPage(async (page) => {
      await fillIn(page, files, to);
      await page.waitForTimeout(1000 * Number(flags.pause));
      return timed(() => saveOnPage(page));
    }),
  // From choosing the files to the saved file, with no pause.
  visit: (files, _, to) => onPage((page) => timed(() => fillIn(page, files, to).then(() => saveOnPage(page)))),
};

/** @type {[string, Way][]} */
const peers = (flags.peer ?? []).map((peer) => {
  const [name = "", command = ""] = peer.split(/=(.*)/s);
  return [name, ([MODEL], OUTPUT, TO) => measure(["sh", "-c", command], { MODEL, OUTPUT, TO })];
});

/**
 * The run of median time, each into an empty folder. Nothing, if the command fails.
 * @param {(folder: string) => Promise<Cost>} attempt
 */
async function median(attempt) {
  const costs = [];
  for (let run = 0; run < Number(flags.runs); run++) {
    const folder = fs.mkdtempSync(path.join(work, "output-"));
    const cost = await attempt(folder).catch((error) => void console.error(String(error.stderr ?? error).slice(-300)));
    fs.rmSync(folder, { recursive: true });
    if (!cost) return undefined;
    costs.push(cost);
  }
  return costs.sort((a, b) => a.seconds - b.seconds)[Math.floor(costs.length / 2)];
}

/**
 * @param {string} name
 * @param {string[]} files
 */
async function benchmark(name, files) {
  const copier = [process.execPath, path.join(root, "scripts/benchmark/copy.mjs")];
  const copy = await median((folder) => measure([...copier, path.join(folder, "copy"), ...files]));
  const size = files.reduce((sum, file) => sum + fs.statSync(file).size, 0) / 1e6;
  const row = (/** @type {string} */ task, /** @type {Cost | undefined} */ cost) => {
    const times = cost && copy ? [cost.seconds.toFixed(3), (cost.seconds / copy.seconds).toFixed(2)] : ["failed", ""];
    console.log(`| ${[name, size.toFixed(1), task, ...times, cost?.megabytes?.toFixed(0)].join(" | ")} |`);
  };
  row("copy", copy);
  row("inspect", await median(() => measure([...cli, "inspect", files[0] ?? ""])));
  const chosen = Object.entries(ways).filter(([way]) => flags.through?.split(",").includes(way));
  for (const to of flags.to?.split(",") ?? []) {
    for (const [way, convert] of [...chosen, ...peers]) {
      row(
        `to ${to}, ${way}`,
        await median((folder) => convert(files, path.join(folder, `model.${to === "ncnn" ? "param" : to}`), to)),
      );
    }
  }
}

await main(async () => {
  if (!which(["time"])) throw new Failure("The benchmark reads peak memory from GNU time: install it.");
  /** @type {typeof generatedInputs} */
  const given = models.map((list) => [path.basename(list.split(",")[0] ?? ""), () => list.split(",")]);
  console.log("| Model | MB | Task | Seconds | Times the copy | Peak MB |\n|---|--:|---|--:|--:|--:|");
  for (const [name, make] of given.length > 0 ? given : generatedInputs) {
    if (!new RegExp(flags.only ?? "").test(name)) continue;
    const folder = path.join(work, "input");
    await benchmark(name, await make(folder));
    fs.rmSync(folder, { recursive: true, force: true });
  }
}).finally(() => fs.rmSync(work, { recursive: true }));

// Runs tests/fuzz over the seeds that the runtime tests keep, one process for each reader.
import fs from "node:fs";
import path from "node:path";
import { capture, eachOnAllCores, Failure, root } from "./process.mjs";

const seeds = path.join(root, "build/seeds");

/**
 * @param {object} run
 * @param {"native" | "fuzz"} run.preset
 * @param {(format: string) => string[]} run.argumentsFor what libFuzzer is given before the seeds
 * @param {string[]} [run.formats] all that have seeds, by default
 * @param {NodeJS.ProcessEnv} env
 */
export async function fuzz({ preset, argumentsFor, formats }, env) {
  if (!fs.existsSync(seeds)) throw new Failure("There are no seeds yet: run `npm test -- runtime` first.");
  /** @type {string[]} */
  const findings = [];
  await eachOnAllCores(formats ?? fs.readdirSync(seeds), async (format) => {
    const limits = ["-timeout=60", "-rss_limit_mb=4096", "-max_len=32768", `-artifact_prefix=build/${format}-`];
    const command = [`build/${preset}/convert_fuzzer`, ...limits, ...argumentsFor(format), path.join(seeds, format)];
    await capture(command, { env }).then(
      () => console.error(`${format}: nothing found`),
      (failure) => findings.push(`${format}: ${String(failure.stderr).slice(-8000)}`),
    );
  });
  if (findings.length > 0) throw new Failure(findings.join("\n"));
}

// Gets the toolchain and runs every check, or only the stages named: `npm test -- lint native`.
import os from "node:os";
import { buildPreset } from "./lib/cmake.mjs";
import { fuzz } from "./lib/fuzz.mjs";
import { buildPackage } from "./lib/package.mjs";
import { Failure, filesUnder, main, run, which } from "./lib/process.mjs";
import { realRuntimes } from "./lib/runtimes.mjs";
import { tidy } from "./lib/tidy.mjs";
import { nodePackages, toolchain } from "./lib/toolchain.mjs";

/** @typedef {Awaited<ReturnType<typeof toolchain>>} Tools */

const cores = String(os.availableParallelism());

/** @param {string} folder */
function nodeTests(folder) {
  run([process.execPath, "--test", "--test-reporter=spec", ...filesUnder([folder], /\.test\.mjs$/)]);
}

/** @param {Tools} tools */
async function googleTests(tools) {
  await buildPreset("native", tools);
  const flags = ["--output-on-failure", "--no-tests=error", "--parallel", cores];
  run(["ctest", "--test-dir", "build/native", ...flags], { env: tools.env });
}

/** @type {Record<string, { needs?: string[], run(tools: Tools): unknown }>} */
const stages = {
  lint: {
    run({ env }) {
      nodePackages();
      run(["clang-format", "--dry-run", "--Werror", ...filesUnder(["src", "tests", "wasm"], /\.(cpp|h)$/)], { env });
      run(["ruff", "check", "--quiet"], { env });
      run(["ruff", "format", "--check", "--quiet"], { env });
      run(["node_modules/.bin/biome", "check", "--error-on-warnings"]);
      run(["node_modules/.bin/tsc"]);
    },
  },
  native: { run: googleTests },
  tidy: { needs: ["native"], run: ({ env }) => tidy(env) },
  wasm: { run: buildPackage },
  cli: { needs: ["wasm"], run: () => nodeTests("tests/cli") },
  runtime: {
    needs: ["wasm"],
    run(tools) {
      const { python, missing } = realRuntimes();
      const env = {
        ...process.env,
        CXX: which(["clang++"], tools.env.PATH),
        TENSORFERRY_MISSING_RUNTIMES: missing.join(","),
      };
      run([python, "-m", "pytest", "--numprocesses", cores], { env });
    },
  },
  fuzz: {
    needs: ["native", "runtime"],
    run: ({ env }) => fuzz({ preset: "native", argumentsFor: () => ["-seed=1", "-runs=1000"] }, env),
  },
  browser: { needs: ["wasm"], run: () => nodeTests("tests/browser") },
  package: { needs: ["wasm"], run: () => nodeTests("tests/package") },
};

/**
 * @param {string} name
 * @returns {string[]}
 */
const withNeeds = (name) => [name, ...(stages[name]?.needs ?? []).flatMap(withNeeds)];

/** @param {string[]} asked */
function chosenStages(asked) {
  const unknown = asked.find((name) => !Object.hasOwn(stages, name));
  if (unknown) throw new Failure(`There is no stage "${unknown}". The stages are ${Object.keys(stages).join(", ")}.`);
  return Object.entries(stages).filter(([name]) => asked.length === 0 || asked.flatMap(withNeeds).includes(name));
}

await main(async () => {
  const chosen = chosenStages(process.argv.slice(2));
  const tools = await toolchain({ tests: true });
  /** @type {string[]} */
  const failed = [];
  for (const [name, stage] of chosen) {
    if (withNeeds(name).some((needed) => failed.includes(needed))) continue;
    console.error(`\n== ${name}`);
    const start = performance.now();
    try {
      await stage.run(tools);
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      console.error(error.message);
      failed.push(name);
    }
    console.error(
      `== ${name} ${failed.includes(name) ? "FAILED" : "passed"} in ${Math.round((performance.now() - start) / 1000)} s`,
    );
  }
  if (failed.length > 0) throw new Failure(`\nFailed: ${failed.join(", ")}`);
});

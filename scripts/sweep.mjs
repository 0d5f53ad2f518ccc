// Runs every case of the kernel sweep on the built converter. Arguments go to pytest: `npm run sweep -- -k micro`.
import os from "node:os";
import { main, run } from "./lib/process.mjs";
import { realRuntimes } from "./lib/runtimes.mjs";

await main(async () => {
  const { python, missing } = realRuntimes();
  const flags = ["--sweep", "--numprocesses", String(os.availableParallelism()), ...process.argv.slice(2)];
  run([python, "-m", "pytest", "tests/runtime/sweep", ...flags], {
    env: { ...process.env, TENSORFERRY_MISSING_RUNTIMES: missing.join(",") },
  });
});

// Pinned conda-forge packages, installed into prefixes in the cache.
import fs from "node:fs";
import path from "node:path";
import { cache, run, which } from "./process.mjs";

export const conda = which(["micromamba", "mamba", "conda"]);

/**
 * Installs whichever of the packages the prefix lacks, and returns the prefix.
 * @param {string} name
 * @param {string[]} packages each as `name=version`
 */
export function condaPrefix(name, packages) {
  const prefix = path.join(cache, name);
  const records = path.join(prefix, "conda-meta");
  const installed = fs.existsSync(records) ? fs.readdirSync(records) : [];
  const missing = packages.filter((spec) => !installed.some((record) => record.startsWith(spec.replace("=", "-"))));
  if (conda && missing.length > 0) {
    console.error(`Installing ${missing.join(" ")} into ${prefix}`);
    const action = installed.length > 0 ? "install" : "create";
    run([
      conda,
      action,
      "--quiet",
      "--yes",
      "--prefix",
      prefix,
      "--override-channels",
      "-c",
      "conda-forge",
      ...packages,
    ]);
  }
  return prefix;
}

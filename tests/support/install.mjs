import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { newFolder, root } from "./hosts.mjs";

/** Packs the package as it is built, installs it in a new folder, and returns that folder. */
export function installPackage() {
  const app = newFolder();
  const npm = (...args) => execFileSync("npm", [...args, "--ignore-scripts", "--offline"], { cwd: app, stdio: "pipe" });
  fs.writeFileSync(path.join(app, "package.json"), '{ "type": "module" }');
  npm("install", `./${String(npm("pack", root)).trim()}`);
  return app;
}

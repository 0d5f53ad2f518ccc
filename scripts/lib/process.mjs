// Places, and ways to run other programs.
import { execFile, spawnSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { promisify } from "node:util";

export const root = path.resolve(import.meta.dirname, "../..");

/** Downloads and compiler caches live outside the checkout, so that every clone shares them. */
export const cache =
  process.env.TENSORFERRY_CACHE ??
  path.join(process.env.XDG_CACHE_HOME ?? path.join(os.homedir(), ".cache"), "tensorferry");

/** A failure whose message says all there is to say. */
export class Failure extends Error {}

/**
 * Runs a program in the checkout. Its output goes to standard error, since that of `npm pack` is read by programs.
 * @param {string[]} command
 * @param {import("node:child_process").SpawnSyncOptions} [options]
 */
export function run([program = "", ...args], options = {}) {
  const { status, error } = spawnSync(program, args, { cwd: root, stdio: ["inherit", 2, 2], ...options });
  if (status !== 0) throw new Failure(`${path.basename(program)} failed${error ? `: ${error.message}` : ""}`);
}

/**
 * Runs a program in the checkout, and returns what it printed.
 * @param {string[]} command
 * @param {{ cwd?: string, env?: NodeJS.ProcessEnv }} [options]
 */
export async function capture([program = "", ...args], options = {}) {
  return (await promisify(execFile)(program, args, { cwd: root, maxBuffer: 1 << 28, ...options })).stdout;
}

/**
 * @template Item
 * @param {Item[]} items
 * @param {(item: Item) => Promise<unknown>} work
 */
export async function eachOnAllCores(items, work) {
  const queue = items.values();
  const drain = async () => {
    for (const item of queue) await work(item);
  };
  await Promise.all(Array.from({ length: os.availableParallelism() }, drain));
}

/**
 * The first of these programs that is on the search path.
 * @param {string[]} names
 */
export function which(names, searchPath = process.env.PATH ?? "") {
  const folders = searchPath.split(path.delimiter);
  return names.flatMap((name) => folders.map((folder) => path.join(folder, name))).find(fs.existsSync);
}

/**
 * The files under some folders of the checkout whose names match.
 * @param {string[]} folders
 * @param {RegExp} pattern
 */
export function filesUnder(folders, pattern) {
  return folders.flatMap((folder) =>
    fs
      .readdirSync(path.join(root, folder), { recursive: true, encoding: "utf8" })
      .filter((name) => pattern.test(name))
      .map((name) => path.join(folder, name))
      .sort(),
  );
}

/**
 * Does some work unless the stamp file says that it was done for the same recipe.
 * @param {string} stamp
 * @param {string} recipe
 * @param {() => void} work
 */
export function once(stamp, recipe, work) {
  if (fs.existsSync(stamp) && fs.readFileSync(stamp, "utf8") === recipe) return;
  work();
  fs.writeFileSync(stamp, recipe);
}

/**
 * Runs a script's body, and prints a Failure without a stack trace.
 * @param {() => Promise<void>} body
 */
export async function main(body) {
  try {
    await body();
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    console.error(error.message);
    process.exitCode = 1;
  }
}

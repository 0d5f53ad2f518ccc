// The built page in an installed browser, for the tests and the benchmark.
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import path from "node:path";
import { setTimeout } from "node:timers/promises";
import { chromium, firefox } from "playwright-core";
import { root, which } from "./process.mjs";

/** The variables CHROMIUM and FIREFOX name a browser that is not on the PATH. */
export const browserPaths = {
  chromium: process.env.CHROMIUM ?? which(["chromium", "chromium-browser", "google-chrome"]),
  firefox: process.env.FIREFOX ?? which(["firefox-esr", "firefox"]),
};

/** @type {Map<unknown, string>} Playwright gets no event for a blob that stock Firefox downloads, so its folder is watched. */
const watchedFolders = new Map();

/**
 * Neither browser can look up a name, so only this machine's address is within reach.
 * @param {keyof typeof browserPaths} name
 * @param {string} [downloadsPath]
 */
export async function launch(name, downloadsPath) {
  const options = { executablePath: browserPaths[name], downloadsPath };
  if (name === "chromium")
    return chromium.launch({ ...options, args: ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"] });
  // The panel of downloads would take the keyboard from the page.
  const firefoxUserPrefs = { "network.dns.disabled": true, "browser.download.alwaysOpenPanel": false };
  const browser = await firefox.launch({ ...options, channel: "moz-firefox", firefoxUserPrefs });
  if (downloadsPath) watchedFolders.set(browser, downloadsPath);
  return browser;
}

/** Starts `tensorferry serve`. */
export async function serveSite() {
  const command = [path.join(root, "dist/cli.cjs"), "serve", "--port", "0"];
  const server = spawn(process.execPath, command, { stdio: ["ignore", "pipe", "inherit"] });
  const [line] = await once(server.stdout, "data");
  const exited = once(server, "exit");
  const stop = async () => {
    server.kill();
    await exited;
  };
  return { address: /http\S+/.exec(String(line))?.[0] ?? "", stop };
}

/**
 * Gives files to the page, and waits until every format has its verdict.
 * @param {import("playwright-core").Page} page
 * @param {string[]} files
 */
export async function openModel(page, files) {
  await page.locator("input[type=file]").first().setInputFiles(files);
  await page.locator(".formats").waitFor();
  await page.waitForFunction(() => !document.querySelector(".formats")?.textContent?.includes("Checking"));
}

/**
 * Converts the open model, and returns the download once it is on disk.
 * @param {import("playwright-core").Page} page
 * @param {string} to
 */
export async function convertOnPage(page, to) {
  await page.locator(`input[value=${to}]`).check();
  return saveOnPage(page);
}

/** @param {import("playwright-core").Page} page */
export function saveOnPage(page) {
  return downloadOf(page, () => page.getByRole("button", { name: "Convert and save" }).click());
}

/**
 * Does what starts a download, and returns that once it is on disk.
 * @param {import("playwright-core").Page} page
 * @param {() => Promise<unknown>} start
 */
export async function downloadOf(page, start) {
  const folder = watchedFolders.get(page.context().browser());
  if (!folder) {
    const [download] = await Promise.all([page.waitForEvent("download", { timeout: 0 }), start()]);
    return { name: download.suggestedFilename(), path: await download.path() };
  }
  const listFiles = () =>
    fs.readdirSync(folder, { withFileTypes: true }).flatMap((item) => (item.isFile() ? item.name : []));
  for (const name of listFiles()) fs.rmSync(path.join(folder, name), { force: true });
  await start();
  while (!page.isClosed()) {
    await setTimeout(50);
    // Until a download is whole, its name belongs to an empty file beside a .part file.
    const [name, other] = listFiles();
    if (!name || other || name.endsWith(".part") || !fs.statSync(path.join(folder, name)).size) continue;
    const kept = path.join(fs.mkdtempSync(path.join(folder, "kept")), name);
    fs.renameSync(path.join(folder, name), kept);
    return { name, path: kept };
  }
  throw new Error("the page was closed before its download was whole");
}

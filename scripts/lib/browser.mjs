// The built page in an installed browser, for the tests and the benchmark.
import { spawn } from "node:child_process";
import { once } from "node:events";
import path from "node:path";
import { chromium, firefox } from "playwright-core";
import { root, which } from "./process.mjs";

/** The variables CHROMIUM and FIREFOX name a browser that is not on the PATH. */
export const browserPaths = {
  chromium: process.env.CHROMIUM ?? which(["chromium", "chromium-browser", "google-chrome"]),
  firefox: process.env.FIREFOX ?? which(["firefox-esr", "firefox"]),
};

/**
 * Neither browser can look up a name, so only this machine's address is within reach.
 * @param {keyof typeof browserPaths} name
 * @param {string} [downloadsPath]
 */
export function launch(name, downloadsPath) {
  const options = { executablePath: browserPaths[name], downloadsPath };
  return name === "chromium"
    ? chromium.launch({ ...options, args: ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"] })
    : firefox.launch({ ...options, channel: "moz-firefox", firefoxUserPrefs: { "network.dns.disabled": true } });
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
export async function saveOnPage(page) {
  const started = page.waitForEvent("download");
  await page.getByRole("button", { name: "Convert and save" }).click();
  const download = await started;
  return { name: download.suggestedFilename(), path: await download.path() };
}

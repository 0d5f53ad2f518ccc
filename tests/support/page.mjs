// A browser for a test file, and pages on which any error or outside request fails the test.
import assert from "node:assert/strict";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import path from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { browserPaths, launch } from "../../scripts/lib/browser.mjs";
import { newFolder, root } from "./hosts.mjs";

export const singleFile = pathToFileURL(path.join(root, "dist/web/tensorferry.html")).href;

export const screens = {
  phone: { width: 390, height: 720 },
  tablet: { width: 820, height: 1180 },
  laptop: { width: 1280, height: 800 },
};

export function isFirefox(page) {
  return page.context().browser().browserType().name() === "firefox";
}

/** With SCREENSHOTS set to a folder, each test leaves a picture of its last state there. */
async function keepScreenshot(page, title) {
  const folder = process.env.SCREENSHOTS;
  if (folder) await page.screenshot({ path: path.join(folder, `${title.replace(/\W+/g, "-")}.png`) });
}

const contentTypes = { ".js": "text/javascript", ".mjs": "text/javascript", ".wasm": "application/wasm" };

/** Serves a folder until the test ends, and returns its address. */
export async function serveFolder(t, folder) {
  const server = http.createServer(({ url }, response) => {
    response.setHeader("Content-Type", contentTypes[path.extname(url)] ?? "text/html");
    response.end(fs.readFileSync(path.join(folder, url)));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/** Outside CI a test is skipped, by name, if the browser is not installed. */
function testsIn(name) {
  const skip = !browserPaths[name] && !process.env.CI && `${name} is not installed`;
  let browser;
  after(async () => (await browser)?.close());
  return (title, body, settings = {}) =>
    test(`${name}: ${title}`, { skip, timeout: 300_000 }, async (t) => {
      browser ??= launch(name, newFolder());
      const context = await (await browser).newContext({
        viewport: { width: 1440, height: 900 },
        ...settings,
      });
      t.after(() => context.close());
      context.setDefaultTimeout(120_000); // the test files run side by side, and share the cores
      const [page, faults] = [await context.newPage(), []];
      page.on("pageerror", (error) => faults.push(error.message));
      page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
      context.on(
        "request",
        (request) => /^(blob:|data:|file:|http:\/\/127\.0\.0\.1:)/.test(request.url()) || faults.push(request.url()),
      );
      try {
        await body(page, t);
        assert.deepEqual(faults, []);
      } finally {
        await keepScreenshot(page, `${name} ${title}`);
      }
    });
}

/** Returns a `test` whose body gets a new page in each of the named browsers, and by default in all. */
export function pageTests(...names) {
  const tests = (names.length > 0 ? names : Object.keys(browserPaths)).map(testsIn);
  return (...definition) => {
    for (const define of tests) define(...definition);
  };
}

/** As `pageTests`, on each screen in turn. SCREENS=all runs every test on every screen. */
export function screenTests() {
  const all = Object.entries(screens);
  const browsers = Object.keys(browserPaths).map(testsIn);
  let turn = 0;
  return (title, body) => {
    turn++;
    for (const [index, define] of browsers.entries()) {
      const chosen = process.env.SCREENS === "all" ? all : [all[(turn + index) % all.length]];
      for (const [screen, viewport] of chosen) define(`${screen}: ${title}`, body, { viewport });
    }
  };
}

/** Drops files as a browser hands them over, with folders where their paths have some, and waits until they are read. */
export async function drop(page, files) {
  const send = (encoded) => {
    const entriesIn = (folder) => {
      const inside = Object.keys(encoded).filter((path) => path.startsWith(folder));
      return [...new Set(inside.map((path) => path.slice(folder.length).split("/")[0]))].map((name) => {
        const path = folder + name;
        if (!(path in encoded)) {
          const batches = [entriesIn(`${path}/`), []];
          return { isDirectory: true, createReader: () => ({ readEntries: (take) => take(batches.shift()) }) };
        }
        const bytes = Uint8Array.from(atob(encoded[path]), (letter) => letter.charCodeAt(0));
        const content = new File([bytes], name, { lastModified: 0 });
        return { fullPath: `/${path}`, content, file: (take) => take(content) };
      });
    };
    const entries = entriesIn("");
    const items = entries.map((entry) => ({ webkitGetAsEntry: () => entry }));
    const dataTransfer = { types: ["Files"], items, files: entries.flatMap((entry) => entry.content ?? []) };
    dispatchEvent(Object.assign(new Event("drop"), { dataTransfer }));
  };
  const encoded = Object.entries(files).map(([path, content]) => [path, Buffer.from(content).toString("base64")]);
  await page.evaluate(send, Object.fromEntries(encoded));
  await page.locator(".files[aria-busy=true]").waitFor({ state: "detached" });
}

/** Waits until the next click on a button counts as a new one. */
export function outlastDoubleClick(page) {
  return page.waitForTimeout(700);
}

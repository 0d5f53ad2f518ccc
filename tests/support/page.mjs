// A browser for a test file, and pages on which any error or outside request fails the test.
import assert from "node:assert/strict";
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
      const [page, faults] = [await context.newPage(), []];
      page.on("pageerror", (error) => faults.push(error.message));
      page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
      context.on(
        "request",
        (request) => /^(blob:|data:|file:|http:\/\/127\.0\.0\.1:)/.test(request.url()) || faults.push(request.url()),
      );
      await body(page, t);
      assert.deepEqual(faults, []);
    });
}

/** Returns a `test` whose body gets a new page in each of the named browsers, and by default in all. */
export function pageTests(...names) {
  const tests = (names.length > 0 ? names : Object.keys(browserPaths)).map(testsIn);
  return (...definition) => {
    for (const define of tests) define(...definition);
  };
}

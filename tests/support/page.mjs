// A browser for a test file, and pages on which any error or outside request fails the test.
import assert from "node:assert/strict";
import path from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { browserPaths, launch } from "../../scripts/lib/browser.mjs";
import { root } from "./hosts.mjs";

export const singleFile = pathToFileURL(path.join(root, "dist/web/tensorferry.html")).href;

/** Returns a `test` whose body gets a new page. Outside CI it is skipped, by name, if the browser is not installed. */
export function pageTests(name, downloads) {
  const skip = !browserPaths[name] && !process.env.CI && `${name} is not installed`;
  let browser;
  after(async () => (await browser)?.close());
  return (title, body, settings = {}) =>
    test(title, { skip, timeout: 300_000 }, async (t) => {
      browser ??= launch(name, downloads);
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

// The installed package works in a page with no configuration, however the page is built.
import fs from "node:fs";
import path from "node:path";
import { promisify } from "node:util";
import * as vite from "vite";
import webpack from "webpack";
import { assertSameBytes, converted, example } from "../support/hosts.mjs";
import { installPackage } from "../support/install.mjs";
import { pageTests, serveFolder } from "../support/page.mjs";

const test = pageTests("chromium");
const app = installPackage();

const program = (source) => `import { convert } from "${source}";
  window.run = async (bytes) => [...(await (await convert(new Uint8Array(bytes), { to: "tflite" })).bytes())];`;
const html = (script) => `<!doctype html><link rel="icon" href="data:,"><script ${script}></script>`;

fs.mkdirSync(path.join(app, "src"));
fs.writeFileSync(path.join(app, "src/index.js"), program("tensorferry"));
fs.writeFileSync(path.join(app, "index.html"), html('type="module" src="/src/index.js"'));

async function assertConverts(page, address) {
  await page.goto(address);
  await page.waitForFunction(() => window.run);
  assertSameBytes(
    await page.evaluate((bytes) => window.run(bytes), [...fs.readFileSync(example)]),
    converted(example, "tflite"),
  );
}

test("from a plain module script", async (page, t) => {
  fs.writeFileSync(path.join(app, "plain.js"), program("./node_modules/tensorferry/dist/browser.js"));
  fs.writeFileSync(path.join(app, "plain.html"), html('type="module" src="plain.js"'));
  await assertConverts(page, `${await serveFolder(t, app)}/plain.html`);
});

test("in Vite's development server", async (page, t) => {
  const server = await vite.createServer({ root: app, logLevel: "error", server: { host: "127.0.0.1", port: 0 } });
  t.after(() => server.close());
  await assertConverts(page, (await server.listen()).resolvedUrls.local[0]);
});

test("built by Vite", async (page, t) => {
  await vite.build({ root: app, logLevel: "error" });
  await assertConverts(page, `${await serveFolder(t, path.join(app, "dist"))}/index.html`);
});

test("built by webpack", async (page, t) => {
  const folder = path.join(app, "packed");
  await promisify(webpack)({ context: app, mode: "production", output: { path: folder } });
  fs.writeFileSync(path.join(folder, "index.html"), html('src="main.js"'));
  await assertConverts(page, `${await serveFolder(t, folder)}/index.html`);
});

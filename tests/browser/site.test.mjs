// The site outlasts its server and its own deployment.
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import path from "node:path";
import { downloadOf, saveOnPage } from "../../scripts/lib/browser.mjs";
import { assertSameBytes, converted, example, root } from "../support/hosts.mjs";
import { screenTests } from "../support/page.mjs";

const test = screenTests();
const site = path.join(root, "dist/web");
const types = { ".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml" };

/** Opens the site until its service worker is in charge. The server's files can then be changed. */
async function install(page, t) {
  const files = new Map(fs.readdirSync(site).map((name) => [name, fs.readFileSync(path.join(site, name))]));
  const server = http.createServer(({ url }, response) => {
    const name = url.slice(1) || "index.html";
    response.writeHead(files.has(name) ? 200 : 404, { "Content-Type": types[path.extname(name)] ?? "text/plain" });
    response.end(files.get(name));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const stop = () => server.close().closeAllConnections();
  t.after(stop);
  await page.goto(`http://127.0.0.1:${server.address().port}/`);
  await page.waitForFunction(() => navigator.serviceWorker.controller);
  return { files, stop };
}

test("a page that was open before a new deployment still draws and converts", async (page, t) => {
  const { files } = await install(page, t);
  await page.getByText("TFLite").first().waitFor();
  const renamed = (text) => String(text).replaceAll("part-", "next-part-");
  for (const [name, content] of [...files]) {
    files.delete(name);
    files.set(renamed(name), name.endsWith(".js") ? renamed(content) : content);
  }
  files.set("service-worker.js", files.get("service-worker.js").replace(/"[\w+/]{43}="/, '"next"'));
  await page.evaluate(async () => (await navigator.serviceWorker.ready).update().then(() => {}));
  const isReplaced = async () => (await caches.keys()).every((name) => name.endsWith(" next"));
  while (!(await page.evaluate(isReplaced))) await page.waitForTimeout(50);

  await page.getByRole("button", { name: "Try the example" }).click();
  await page.locator(".box").first().waitFor();
  assertSameBytes((await saveOnPage(page)).path, converted(example, "tflite"));
});

test("the single file can be saved offline", async (page, t) => {
  (await install(page, t)).stop();
  await page.context().setOffline(true);
  await page.reload();
  const download = await downloadOf(page, () => page.getByRole("link", { name: "keep it as one file" }).click());
  assertSameBytes(download.path, path.join(site, "tensorferry.html"));
});

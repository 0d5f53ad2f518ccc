// Bundles the TypeScript and the built wasm into dist/: the package's entry points, and the page.
import { createHash } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { gzipSync } from "node:zlib";
import * as esbuild from "esbuild";
import { builtFormats } from "./operators.mjs";
import { root, run } from "./process.mjs";

const dist = path.join(root, "dist");
const wasm = path.join(root, "build/wasm/tensorferry.wasm");

/** @type {Record<string, () => Promise<string>>} modules whose default export is a string made by the build */
const embedded = {
  "#wasm-gzip-base64": async () => gzipSync(fs.readFileSync(wasm), { level: 9 }).toString("base64"),
  "#worker-source": () => script("wasm/browser/worker.ts"),
  "#layout-worker-source": () => script("web/graph/layout-worker.ts"),
};

/** @type {string[]} the formats that the built core writes, known once the command line is bundled */
let writtenFormats = [];

/** @type {esbuild.Plugin} */
const buildProducts = {
  name: "build-products",
  setup(build) {
    build.onLoad({ filter: /written-formats\.ts$/ }, () => {
      return { contents: `export const targetFormats = ${JSON.stringify(writtenFormats)};` };
    });
    build.onResolve({ filter: /^#glue$/ }, () => ({ path: wasm.replace(/wasm$/, "cjs") }));
    build.onResolve({ filter: /^#/ }, ({ path }) => ({ path, namespace: "embedded" }));
    build.onLoad({ filter: /./, namespace: "embedded" }, async ({ path }) => {
      return { contents: await embedded[path]?.(), loader: "text" };
    });
  },
};

/**
 * @param {string} entry
 * @param {esbuild.BuildOptions} options
 */
function bundle(entry, options) {
  return esbuild.build({
    absWorkingDir: root,
    entryPoints: [entry],
    bundle: true,
    format: "esm",
    target: "es2023",
    loader: { ".onnx": "binary" },
    plugins: [buildProducts],
    logLevel: "warning",
    ...options,
  });
}

/**
 * An entry and all that it imports, as one minified text.
 * @param {string} entry
 * @param {Record<string, string>} [define]
 */
async function script(entry, define = {}) {
  const { outputFiles } = await bundle(entry, { format: "iife", minify: true, write: false, define });
  return outputFiles?.[0]?.text ?? "";
}

async function bundleCommandLine() {
  fs.copyFileSync(wasm, path.join(dist, "tensorferry.wasm"));
  // CommonJS starts sooner than an ES module.
  await bundle("wasm/cli/main.ts", {
    platform: "node",
    format: "cjs",
    outfile: "dist/cli.cjs",
    define: { "import.meta.dirname": "__dirname" },
    supported: { "dynamic-import": false },
  });
  await bundle("wasm/node/worker.ts", { platform: "node", format: "cjs", outfile: "dist/worker.cjs" });
}

async function bundlePackage() {
  writtenFormats = (await builtFormats()).filter(({ writes }) => writes).map(({ name }) => name);
  await bundle("wasm/node/index.ts", { platform: "node", outfile: "dist/node.js" });
  await bundle("wasm/browser/index.ts", { splitting: true, outdir: "dist", entryNames: "browser", chunkNames: "wasm" });
  run(["node_modules/.bin/tsc", "--project", "wasm"]);
  fs.writeFileSync(
    path.join(dist, "types/shared/written-formats.d.ts"),
    `export declare const targetFormats: readonly ${JSON.stringify(writtenFormats)};\n`,
  );
}

/**
 * @param {string} name
 * @param {Record<string, string>} policy the sources that the content security policy allows, by directive
 * @param {string} head
 */
function writePage(name, policy, head) {
  const directives = { "default-src": "'none'", "base-uri": "'none'", "form-action": "'none'", ...policy };
  const content = Object.entries(directives).map((directive) => directive.join(" "));
  const meta = `<meta http-equiv="Content-Security-Policy" content="${content.join("; ")}">`;
  const template = fs.readFileSync(path.join(root, "web/index.html"), "utf8");
  fs.writeFileSync(
    path.join(dist, "web", name),
    template.replace("<!-- resources -->", () => meta + head),
  );
}

/** @param {string | Buffer} content */
const sha256 = (content) => createHash("sha256").update(content).digest("base64");

async function bundleSite() {
  const site = path.join(dist, "web");
  const define = { IS_SITE: "true" };
  await bundle("web/main.tsx", { splitting: true, minify: true, outdir: site, chunkNames: "part-[hash]", define });
  await bundle("web/styles/main.css", { minify: true, outdir: site });
  for (const name of ["icon.svg", "app.webmanifest"])
    fs.copyFileSync(path.join(root, "web", name), path.join(site, name));
  writePage(
    "index.html",
    {
      "script-src": "'self' 'wasm-unsafe-eval'",
      "worker-src": "'self' blob:",
      ...Object.fromEntries(["style", "img", "manifest", "frame"].map((kind) => [`${kind}-src`, "'self'"])),
    },
    '<link rel="icon" href="icon.svg"><link rel="manifest" href="app.webmanifest">' +
      '<link rel="stylesheet" href="main.css"><script type="module" src="main.js"></script>',
  );
}

async function bundleSingleFile() {
  const code = await script("web/main.tsx", { IS_SITE: "false" });
  const style = fs.readFileSync(path.join(dist, "web/main.css"), "utf8");
  const icon = fs.readFileSync(path.join(root, "web/icon.svg"), "base64");
  writePage(
    "tensorferry.html",
    {
      "script-src": `'sha256-${sha256(code)}' 'wasm-unsafe-eval'`,
      "worker-src": "blob:",
      "style-src": `'sha256-${sha256(style)}'`,
      "img-src": "data:",
    },
    `<link rel="icon" href="data:image/svg+xml;base64,${icon}"><style>${style}</style><script type="module">${code}</script>`,
  );
}

/** It keeps every other file of the site, the single file too. */
async function bundleServiceWorker() {
  const site = path.join(dist, "web");
  const names = fs.readdirSync(site);
  const version = sha256(Buffer.concat(names.map((name) => fs.readFileSync(path.join(site, name)))));
  const constants = { SITE_FILES: JSON.stringify(names), SITE_VERSION: JSON.stringify(version) };
  fs.writeFileSync(path.join(site, "service-worker.js"), await script("web/service-worker.ts", constants));
}

export async function bundleAll() {
  fs.rmSync(dist, { recursive: true, force: true });
  fs.mkdirSync(dist);
  await bundleCommandLine();
  await bundlePackage();
  await bundleSite();
  await bundleSingleFile();
  await bundleServiceWorker();
}

// The libraries whose source the build needs and conda-forge lacks, each pinned by hash.
import { createHash } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { cache, capture, Failure, once, run } from "./process.mjs";

/**
 * Returns the upstream tarball of a Debian source package. apt gets it with private lists, so the system is not touched.
 * @param {string} name
 * @param {string} work
 */
async function fromApt(name, work) {
  const targets = await capture(["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI) $(RELEASE)"]);
  const suites = new Set(targets.split("\n").filter((line) => /\/(debian|ubuntu)\/ [a-z]+$/.test(line)));
  // The hash vouches for the download, so the archive's keys are not needed.
  const lines = [...suites].map((suite) => `deb-src [trusted=yes] ${suite} main\n`);
  fs.writeFileSync(path.join(work, "sources.list"), lines.join(""));
  fs.mkdirSync(path.join(work, "lists/partial"), { recursive: true });
  const settings = {
    "Dir::Etc::SourceList": path.join(work, "sources.list"),
    "Dir::Etc::SourceParts": "-",
    "Dir::State::Lists": path.join(work, "lists"),
    "Dir::Cache": work,
  };
  const apt = ["apt-get", ...Object.entries(settings).flatMap(([key, value]) => ["-o", `${key}=${value}`])];
  await capture([...apt, "update"]);
  await capture([...apt, "source", "--download-only", name], { cwd: work });
  return path.join(work, fs.readdirSync(work).find((file) => file.includes(".orig.tar.")) ?? "");
}

/**
 * @typedef {object} Download
 * @property {string} name of the file in the cache
 * @property {string} sha256
 * @property {string} debianPackage
 * @property {string} [member] where the file is in that package's tarball, unless it is the tarball itself
 * @property {string} upstream where it is if apt does not have it
 */

/**
 * @param {Download} download
 * @param {string} work
 */
async function fromDebian({ debianPackage, member }, work) {
  const tarball = await fromApt(debianPackage, work);
  if (!member) return fs.readFileSync(tarball);
  await capture(["tar", "-xf", tarball, "--strip-components=1", "--wildcards", `*/${member}`], { cwd: work });
  return fs.readFileSync(path.join(work, member));
}

/** @param {Download} download */
async function fromUpstream({ upstream }) {
  const response = await fetch(upstream);
  if (!response.ok) throw new Error(`status ${response.status}`);
  return Buffer.from(await response.arrayBuffer());
}

/**
 * Returns the file's path in the cache.
 * @param {Download} download
 */
async function fetched(download) {
  const file = path.join(cache, "sources", download.name);
  if (fs.existsSync(file)) return file;
  console.error(`Fetching ${file}`);
  fs.mkdirSync(path.dirname(file), { recursive: true });
  const work = fs.mkdtempSync(`${file}-`);
  const checked = (/** @type {Buffer} */ bytes) => {
    const actual = createHash("sha256").update(bytes).digest("hex");
    if (actual !== download.sha256) throw new Error(`its SHA-256 is ${actual}, not ${download.sha256}`);
    return bytes;
  };
  const giveUp = (/** @type {Error} */ apt, /** @type {Error} */ upstream) => {
    throw new Failure(`Cannot get ${download.name}.\napt: ${apt.message}\n${download.upstream}: ${upstream.message}`);
  };
  try {
    const bytes = await fromDebian(download, work)
      .then(checked)
      .catch((apt) =>
        fromUpstream(download)
          .then(checked)
          .catch((upstream) => giveUp(apt, upstream)),
      );
    fs.writeFileSync(path.join(work, "whole"), bytes);
    fs.renameSync(path.join(work, "whole"), file);
  } finally {
    fs.rmSync(work, { recursive: true });
  }
  return file;
}

/** The folder of protobuf's source, from which the wasm build compiles protobuf-lite. 3.21 is the last without Abseil. */
export async function protobufSource() {
  const tarball = await fetched({
    name: "protobuf-3.21.12.tar.gz",
    sha256: "930c2c3b5ecc6c9c12615cf5ad93f1cd6e12d0aba862b572e076259970ac3a53",
    debianPackage: "protobuf",
    upstream: "https://github.com/protocolbuffers/protobuf/archive/refs/tags/v3.21.12.tar.gz",
  });
  once(`${tarball}.unpacked`, "", () => run(["tar", "-xzf", tarball, "-C", path.dirname(tarball)]));
  return tarball.replace(/\.tar\.gz$/, "");
}

/** The folder that holds stb_image.h. */
export async function stbSource() {
  const header = await fetched({
    name: "stb-2.27/stb_image.h",
    sha256: "91f435e0fc6a620018b878b9859c74dff60d28046f87e649191ad6f35a98c722",
    debianPackage: "libstb",
    member: "stb_image.h",
    upstream: "https://raw.githubusercontent.com/nothings/stb/8b5f1f3/stb_image.h",
  });
  return path.dirname(header);
}

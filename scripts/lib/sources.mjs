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
 * @property {string} name of the tarball in the cache, or of the folder for its members
 * @property {string} sha256 of the tarball, or of its members one after another
 * @property {string} debianPackage
 * @property {string[]} [members] the files to take from that package's tarball, if not the tarball itself
 * @property {string} upstream the address of the tarball, or of the members' folder, for when apt does not have them
 */

/**
 * @param {Download} download
 * @param {string} work
 */
async function fromDebian({ debianPackage, members }, work) {
  const tarball = await fromApt(debianPackage, work);
  if (!members) return [fs.readFileSync(tarball)];
  await capture(["tar", "-xf", tarball, "--strip-components=1"], { cwd: work });
  return members.map((member) => fs.readFileSync(path.join(work, member)));
}

/** @param {Download} download */
function fromUpstream({ upstream, members = [""] }) {
  const get = async (/** @type {string} */ member) => {
    const response = await fetch(upstream + member);
    if (!response.ok) throw new Error(`status ${response.status}`);
    return Buffer.from(await response.arrayBuffer());
  };
  return Promise.all(members.map(get));
}

/**
 * Returns its path in the cache.
 * @param {Download} download
 */
async function fetched(download) {
  const file = path.join(cache, "sources", download.name);
  if (fs.existsSync(file)) return file;
  console.error(`Fetching ${file}`);
  fs.mkdirSync(path.dirname(file), { recursive: true });
  const work = fs.mkdtempSync(`${file}-`);
  const checked = (/** @type {Buffer[]} */ contents) => {
    const actual = createHash("sha256").update(Buffer.concat(contents)).digest("hex");
    if (actual !== download.sha256) throw new Error(`its SHA-256 is ${actual}, not ${download.sha256}`);
    return contents;
  };
  const giveUp = (/** @type {Error} */ apt, /** @type {Error} */ upstream) => {
    throw new Failure(`Cannot get ${download.name}.\napt: ${apt.message}\n${download.upstream}: ${upstream.message}`);
  };
  try {
    const contents = await fromDebian(download, work)
      .then(checked)
      .catch((apt) =>
        fromUpstream(download)
          .then(checked)
          .catch((upstream) => giveUp(apt, upstream)),
      );
    const whole = path.join(work, "whole");
    if (download.members) fs.mkdirSync(whole);
    for (const [index, bytes] of contents.entries()) {
      fs.writeFileSync(path.join(whole, download.members?.[index] ?? ""), bytes);
    }
    fs.renameSync(whole, file);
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
export function stbSource() {
  return fetched({
    name: "stb-2.27",
    sha256: "91f435e0fc6a620018b878b9859c74dff60d28046f87e649191ad6f35a98c722",
    debianPackage: "libstb",
    members: ["stb_image.h"],
    upstream: "https://raw.githubusercontent.com/nothings/stb/8b5f1f3/",
  });
}

/** The folder that holds the parts of zlib which inflate and deflate. */
export function zlibSource() {
  const modules = ["crc32", "deflate", "inffast", "inflate", "inftrees", "trees", "zutil"].flatMap((name) => [
    `${name}.c`,
    `${name}.h`,
  ]);
  return fetched({
    name: "zlib-1.2.13-streams",
    sha256: "c70d1914e80015ec844485d9899e48b10f8e7160e0f6b6f4554c1ce18d8c03ae",
    debianPackage: "zlib",
    members: [...modules, "adler32.c", "compress.c", "gzguts.h", "inffixed.h", "zconf.h", "zlib.h"],
    upstream: "https://raw.githubusercontent.com/madler/zlib/v1.2.13/",
  });
}

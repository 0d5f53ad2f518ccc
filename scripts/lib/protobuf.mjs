// protobuf's source, from which the wasm build compiles protobuf-lite. 3.21 is the last line without Abseil.
import { createHash } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { cache, capture, Failure, run } from "./process.mjs";

const version = "3.21.12";
const sha256 = "930c2c3b5ecc6c9c12615cf5ad93f1cd6e12d0aba862b572e076259970ac3a53";
const upstream = `https://github.com/protocolbuffers/protobuf/archive/refs/tags/v${version}.tar.gz`;

/**
 * Debian's source package holds upstream's tarball. apt gets it with private lists, so the system is not touched.
 * @param {string} work
 */
async function fromApt(work) {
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
  await capture([...apt, "source", "--download-only", "protobuf"], { cwd: work });
  return fs.readFileSync(path.join(work, `protobuf_${version}.orig.tar.gz`));
}

/** @param {Error} aptFailure */
async function fromUpstream(aptFailure) {
  const response = await fetch(upstream).catch(() => undefined);
  if (!response?.ok) throw new Failure(`Cannot download ${upstream}, and apt does not give it: ${aptFailure.message}`);
  return Buffer.from(await response.arrayBuffer());
}

/** Returns the folder of the unpacked source. */
export async function protobufSource() {
  const folder = path.join(cache, `protobuf-${version}`);
  if (fs.existsSync(folder)) return folder;
  console.error(`Fetching protobuf ${version} into ${folder}`);
  fs.mkdirSync(cache, { recursive: true });
  const work = fs.mkdtempSync(path.join(cache, "download-"));
  try {
    const tarball = await fromApt(work).catch(fromUpstream);
    const actual = createHash("sha256").update(tarball).digest("hex");
    if (actual !== sha256) throw new Failure(`protobuf's source has the SHA-256 ${actual}, not ${sha256}.`);
    run(["tar", "-xzf", "-", "-C", work], { input: tarball, stdio: ["pipe", "inherit", "inherit"] });
    fs.renameSync(path.join(work, path.basename(folder)), folder);
  } finally {
    fs.rmSync(work, { recursive: true });
  }
  return folder;
}

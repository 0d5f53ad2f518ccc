// Gets the compilers, generators and C++ libraries, and describes an environment in which they are found.
import fs from "node:fs";
import path from "node:path";
import { condaPrefix } from "./conda.mjs";
import { cache, capture, Failure, root, run, which } from "./process.mjs";

const emscriptenVersion = "4.0.9";

// Each conda-forge package, and a program that shows it to be there. Libraries are left for CMake to find.
const emscripten = { [`emscripten=${emscriptenVersion}`]: "emcc" };
const buildTools = {
  "cmake=4": "cmake",
  "ninja=1": "ninja",
  "ccache=4": "ccache",
  "flatbuffers=25.12.19": "flatc",
  "libprotobuf=3.21.12": "protoc",
  "eigen=5.0.1": "",
  "nlohmann_json=3.12.0": "",
};
const testTools = {
  "clangxx=21": "clang++",
  "lld=21": "lld",
  "compiler-rt=21": "",
  "gtest=1.18.0": "",
  "clang-format=21": "clang-format",
  "ruff=0.16": "ruff",
};

/** The user's own emcc, if it is new enough. */
async function ownEmcc() {
  const emcc = which(["emcc"]);
  const version = emcc ? await capture([emcc, "-dumpversion"]).catch(() => "0") : "0";
  return version.localeCompare(emscriptenVersion, "en", { numeric: true }) >= 0 ? emcc : undefined;
}

/** conda-forge's Emscripten pins a Binaryen that is too old for it, so a newer one gets a prefix of its own. */
function newerBinaryen() {
  return { EM_BINARYEN_ROOT: condaPrefix("binaryen", ["binaryen=121"]), EMCC_CFLAGS: "-Wno-version-check" };
}

/**
 * Returns the environment for build commands, and the program that configures a wasm build.
 * @param {{ tests?: boolean }} [purpose]
 */
export async function toolchain({ tests = false } = {}) {
  const own = await ownEmcc();
  const tools = { ...(!own && emscripten), ...buildTools, ...(tests && testTools) };
  const prefix = condaPrefix("toolchain", Object.keys(tools));
  const bin = path.join(prefix, "bin");
  const PATH = [bin, process.env.PATH].join(path.delimiter);

  const isThere = (/** @type {string} */ program) => which([program], program === "emcc" ? bin : PATH);
  const missing = Object.values(tools).filter((program) => program && !isThere(program));
  if (missing.length > 0) {
    throw new Failure(
      `The build lacks ${missing.join(", ")}.\n` +
        "Install micromamba, mamba or conda and run this again: everything else is then fetched for you.\n" +
        `Or install these yourself: ${Object.keys(tools).join(", ").replaceAll("=", " ")}.`,
    );
  }

  /** @type {NodeJS.ProcessEnv} */
  const env = {
    ...process.env,
    ...(!own && newerBinaryen()),
    PATH,
    CMAKE_PREFIX_PATH: [prefix, process.env.CMAKE_PREFIX_PATH].filter(Boolean).join(path.delimiter),
    CCACHE_DIR: path.join(cache, "ccache"),
    CCACHE_BASEDIR: root,
    CCACHE_NOHASHDIR: "1",
    CCACHE_DEPEND: "1",
    CCACHE_SLOPPINESS: "pch_defines,time_macros", // or it would not cache files that use a precompiled header
  };
  return { env, emcmake: path.join(own ? path.dirname(own) : bin, "emcmake") };
}

/** Installs the npm packages, unless npm's record of them is newer than the lock file. */
export function nodePackages() {
  const changed = (/** @type {string} */ file) =>
    fs.statSync(path.join(root, file), { throwIfNoEntry: false })?.mtimeMs;
  if ((changed("node_modules/.package-lock.json") ?? 0) >= (changed("package-lock.json") ?? 0)) return;
  // The flags undo what an enclosing npm command, such as `npm install --global`, passes down.
  run(["npm", "ci", "--ignore-scripts", "--include=dev", "--global=false", "--dry-run=false"]);
}

// Runs clang-tidy over the sources of the native build. A pass is remembered under a hash of all that the file includes.
import { createHash } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { condaPrefix } from "./conda.mjs";
import { cache, capture, eachOnAllCores, Failure, root, which } from "./process.mjs";

const build = path.join(root, "build/native");
const ownBuild = path.join(build, "tidy");
const passes = path.join(cache, "tidy-passes");

/** Version 22 is the first that skips system headers, which halves the time. */
function clangTidy() {
  const bin = path.join(condaPrefix("tidy", ["clang-tools=22", "clang-22=22"]), "bin");
  const program = which(["clang-tidy"], bin) ?? which(["clang-tidy"]);
  if (!program) throw new Failure("The checks need clang-tidy: install it, or micromamba, mamba or conda.");
  return program;
}

/**
 * Writes the native build's commands again, with precompiled headers from clang-tidy's own release: it reads no others.
 * @param {string} program
 * @param {NodeJS.ProcessEnv} env
 */
async function writeCommands(program, env) {
  const text = fs.readFileSync(path.join(build, "compile_commands.json"), "utf8").replaceAll(".pch", ".tidy.pch");
  fs.mkdirSync(ownBuild, { recursive: true });
  fs.writeFileSync(path.join(ownBuild, "compile_commands.json"), text);
  /** @type {{ command: string, directory: string }[]} */
  const headers = JSON.parse(text).filter((/** @type {{ output: string }} */ { output }) => output.endsWith(".pch"));
  const compiler = which(["clang++-22", "clang++"], path.dirname(fs.realpathSync(program))) ?? "clang++";
  const resources = (await capture([compiler, "-print-resource-dir"])).trim();
  // Like clang-tidy, it runs under the build's compiler's name, and so finds the same standard library.
  await eachOnAllCores(headers, ({ command, directory }) => {
    const script = `set -- ${command}; exec -a "$1" "$0" "\${@:2}" -no-canonical-prefixes -fintegrated-cc1 -resource-dir "$RESOURCES"`;
    return capture(["bash", "-c", script, compiler], { env: { ...env, RESOURCES: resources }, cwd: directory });
  });
}

/**
 * Each source of ours, with the files of the checkout that the compiler read for it.
 * @param {NodeJS.ProcessEnv} env
 */
async function translationUnits(env) {
  const records = (await capture(["ninja", "-C", build, "-t", "deps"], { env })).split("\n\n");
  return records
    .map((record) => record.split("\n").slice(1))
    .map((lines) => lines.map((line) => path.relative(root, path.resolve(build, line.trim()))))
    .map((files) => files.filter((file) => !file.startsWith("..")))
    .map((files) => ({ source: files.find((file) => /^(src|tests)\/.*\.cpp$/.test(file)) ?? "", files }))
    .filter(({ source }) => source && fs.existsSync(path.join(root, source)));
}

/** @param {NodeJS.ProcessEnv} env */
export async function tidy(env) {
  const program = clangTidy();
  const version = await capture([program, "--version"]);
  const units = await translationUnits(env);
  if (units.length === 0) throw new Failure("clang-tidy found no sources in the native build");
  await writeCommands(program, env);
  fs.mkdirSync(passes, { recursive: true });
  const findings = new Set();

  const check = async (/** @type {(typeof units)[number]} */ { source, files }) => {
    const hash = createHash("sha256").update(version);
    for (const file of [".clang-tidy", ...files]) hash.update(file).update(fs.readFileSync(path.join(root, file)));
    const stamp = path.join(passes, hash.digest("hex"));
    if (fs.existsSync(stamp)) return;
    await capture([program, "-p", ownBuild, "--quiet", source], { env }).then(
      () => fs.writeFileSync(stamp, ""),
      (failure) => findings.add(failure.stdout || failure.message),
    );
  };
  await eachOnAllCores(units, check);
  if (findings.size > 0) throw new Failure([...findings].join("\n"));
}

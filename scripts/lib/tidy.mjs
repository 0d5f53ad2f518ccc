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
  await eachOnAllCores(headers, ({ command, directory }) =>
    capture(["sh", "-c", `exec "$0" ${command.slice(command.indexOf(" "))}`, compiler], { env, cwd: directory }),
  );
}

/**
 * For each source of ours, the files of the checkout that the compiler read for it, itself first.
 * @param {NodeJS.ProcessEnv} env
 */
async function translationUnits(env) {
  const records = (await capture(["ninja", "-C", build, "-t", "deps"], { env })).split("\n\n");
  return records
    .map((record) => record.split("\n").slice(1))
    .map((lines) => lines.map((line) => path.relative(root, path.resolve(build, line.trim()))))
    .map((files) => files.filter((file) => !file.startsWith("..")))
    .filter(([source = ""]) => /^(src|tests)\/.*\.cpp$/.test(source) && fs.existsSync(path.join(root, source)));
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

  const check = async (/** @type {string[]} */ files) => {
    const hash = createHash("sha256").update(version);
    for (const file of [".clang-tidy", ...files]) hash.update(file).update(fs.readFileSync(path.join(root, file)));
    const stamp = path.join(passes, hash.digest("hex"));
    if (fs.existsSync(stamp)) return;
    await capture([program, "-p", ownBuild, "--quiet", files[0] ?? ""], { env }).then(
      () => fs.writeFileSync(stamp, ""),
      (failure) => findings.add(failure.stdout || failure.message),
    );
  };
  await eachOnAllCores(units, check);
  if (findings.size > 0) throw new Failure([...findings].join("\n"));
}

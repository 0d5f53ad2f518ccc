// Configures and builds the presets of CMakePresets.json.
import os from "node:os";
import path from "node:path";
import { run } from "./process.mjs";
import { protobufSource, stbSource, zlibSource } from "./sources.mjs";

/**
 * @param {"native" | "fuzz" | "wasm"} preset
 * @param {Awaited<ReturnType<typeof import("./toolchain.mjs").toolchain>>} tools
 */
export async function buildPreset(preset, { env, emcmake }, target = "all") {
  const configure = ["cmake", "--preset", preset, "--log-level=ERROR", "-Wno-deprecated"];
  const command =
    preset === "wasm" ? [emcmake, ...configure, `-DFERRY_PROTOBUF_SOURCE=${await protobufSource()}`] : configure;
  const CMAKE_INCLUDE_PATH = [await stbSource(), await zlibSource()].join(path.delimiter);
  run(command, { env: { ...env, CMAKE_INCLUDE_PATH }, stdio: ["ignore", "ignore", "inherit"] });
  const cores = String(os.availableParallelism());
  run(["cmake", "--build", `build/${preset}`, "--target", target, "--parallel", cores, "--", "-k", "0"], { env });
}

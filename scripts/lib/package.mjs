import { buildPreset } from "./cmake.mjs";
import { nodePackages } from "./toolchain.mjs";

/**
 * Builds the wasm, and from it everything in dist/.
 * @param {Parameters<typeof buildPreset>[1]} tools
 */
export async function buildPackage(tools) {
  nodePackages();
  await buildPreset("wasm", tools);
  // Imported late, since it needs the npm packages.
  await (await import("./bundle.mjs")).bundleAll();
}

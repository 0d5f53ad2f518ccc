// Gets the toolchain and builds the package and the page into dist/.
import { buildPackage } from "./lib/package.mjs";
import { main } from "./lib/process.mjs";
import { toolchain } from "./lib/toolchain.mjs";

await main(async () => buildPackage(await toolchain()));

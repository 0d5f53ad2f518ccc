// Writes docs/operators.md from the built converter's own tables.
import fs from "node:fs";
import path from "node:path";
import { operatorsPage } from "./lib/operators.mjs";
import { root } from "./lib/process.mjs";

fs.writeFileSync(path.join(root, "docs/operators.md"), await operatorsPage());

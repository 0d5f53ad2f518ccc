// copy.mjs OUTPUT FILE...: the limit for any converter on Node. It starts, reads every byte and writes every byte.
import fs from "node:fs";

const [output = "", ...files] = process.argv.slice(2);
const [to, buffer] = [fs.openSync(output, "w"), Buffer.allocUnsafe(4 << 20)];
for (const from of files.map((file) => fs.openSync(file, "r"))) {
  for (let count = fs.readSync(from, buffer); count > 0; count = fs.readSync(from, buffer)) {
    fs.writeSync(to, buffer, 0, count);
  }
}

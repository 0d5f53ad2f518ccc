// Converts one model for each line of its input, so that thousands of them share one process. See converter.py.
import readline from "node:readline";
import { convert, TensorferryError } from "../../../dist/node.js";

let calls = [];
console.error = (line) => {
  const call = /^ {2}calls (\S+) on (.+)$/.exec(line);
  if (call) calls.push(call.slice(1));
};

async function answer({ model, output, options }) {
  calls = [];
  try {
    const result = await convert(model, { ...options, outputName: output.split("/").at(-1), trace: true });
    await result.save(output);
    return { report: result.report, calls };
  } catch (error) {
    if (!(error instanceof TensorferryError)) throw error;
    return { code: error.code, message: error.message };
  }
}

for await (const line of readline.createInterface({ input: process.stdin })) {
  console.log("reply", JSON.stringify(await answer(JSON.parse(line))));
}

#!/usr/bin/env node
import path from "node:path";
import v8 from "node:v8";
import { version } from "../../package.json";
import { type Conversion, convert, inspect, ops, verify } from "../node/index.ts";
import { checkDestination, leadsToStream } from "../node/save.ts";
import { type ErrorCode, fail, toError } from "../shared/error.ts";
import { type Arguments, type Grammar, parseArguments } from "./arguments.ts";
import { convertFlags, integer, modelFlags, sampleFlags } from "./flags.ts";
import { helpLines } from "./help.ts";
import { errorLines, inspectionLines, opsLines, print, printJson, reportLines, verificationLines } from "./print.ts";
import { progressBar } from "./progress.ts";

const exitStatuses: Partial<Record<ErrorCode, number>> = { usage: 2, internal: 70 };

/** Until there is a temporary file to remove, a signal ends the process in the usual way. From then on it cancels. */
async function saveUnlessInterrupted(result: Conversion, output: string, cancel: AbortController): Promise<void> {
  const signals = ["SIGINT", "SIGTERM", "SIGHUP"];
  const interrupt = (signal: string) => cancel.abort(signal);
  for (const signal of signals) process.once(signal, interrupt);
  try {
    await result.save(output);
  } finally {
    for (const signal of signals) process.off(signal, interrupt);
  }
}

async function convertCommand({ operands: [model = ""], flags, options, json }: Arguments): Promise<void> {
  const output = flags.output || fail("usage", "-o OUTPUT is missing");
  if (options.calibration || options.verify) checkDestination(output, model);
  const bar = progressBar();
  const cancel = new AbortController();
  const settings = { ...options, to: flags.to, outputName: path.basename(output) };
  let result: Conversion;
  try {
    result = await convert(model, { ...settings, onProgress: bar.update, signal: cancel.signal });
    await saveUnlessInterrupted(result, output, cancel);
  } finally {
    bar.clear();
    if (cancel.signal.aborted) process.kill(process.pid, cancel.signal.reason);
  }
  // Nothing may follow the model into the stream that it went to.
  const streams = [process.stdout, process.stderr].filter(({ fd }) => !leadsToStream(output, fd));
  const [summaryStream, warningStream = summaryStream] = streams;
  if (!summaryStream) return;
  if (json) return printJson(result.report, summaryStream);
  print(reportLines(result.report, output), summaryStream);
  const warnings = result.report.warnings.map((warning) => `warning: ${warning}`);
  print(warnings, warningStream);
}

async function inspectCommand({ operands: [model = ""], flags, options, json }: Arguments): Promise<void> {
  const inspection = await inspect(model, { ...options, to: flags.to });
  if (json) printJson(inspection);
  else print(inspectionLines(inspection, model));
}

async function verifyCommand({ operands: [source = "", converted = ""], options, json }: Arguments): Promise<void> {
  const bar = progressBar();
  const verification = await verify(source, converted, { ...options, onProgress: bar.update }).finally(bar.clear);
  process.exitCode = verification.matches ? 0 : 1;
  if (json) printJson(verification);
  else print(verificationLines(verification));
}

async function opsCommand({ flags, options, json }: Arguments): Promise<void> {
  const formats = await ops({ ...options, from: flags.from, to: flags.to });
  if (json) printJson({ formats });
  else print(opsLines(formats));
}

async function serveCommand({ flags }: Arguments): Promise<void> {
  const { serve } = await import("./serve.ts");
  const address = await serve(flags.port === undefined ? undefined : integer(flags.port, "port"));
  print([`The page is at ${address} (Ctrl-C stops it)`]);
}

const commands = new Map<string, Grammar & { run(parsed: Arguments): Promise<void> }>([
  ["convert", { operands: ["MODEL"], flags: ["output", "to"], options: convertFlags, run: convertCommand }],
  ["inspect", { operands: ["MODEL"], flags: ["to"], options: modelFlags, run: inspectCommand }],
  [
    "verify",
    { operands: ["SOURCE", "CONVERTED"], flags: [], options: [...modelFlags, ...sampleFlags], run: verifyCommand },
  ],
  ["ops", { operands: [], flags: ["from", "to"], run: opsCommand }],
  ["serve", { operands: [], flags: ["port"], run: serveCommand }],
]);

async function main(words: string[]): Promise<void> {
  const [name, ...rest] = words;
  if (name === "help" || words.includes("--help") || words.includes("-h")) return print(helpLines(await ops()));
  if (name === "--version") return print([version]);
  const command = commands.get(name ?? "");
  if (!command) {
    fail("usage", `${name ? `unknown command "${name}"` : "no command"}: use ${[...commands.keys()].join(", ")}`);
  }
  await command.run(parseArguments(rest, command));
}

// The process is short, so only the hottest loops repay the optimising compiler, and most functions never run.
v8.setFlagsFromString("--wasm-tiering-budget=50000000 --wasm-lazy-validation");

main(process.argv.slice(2)).catch((thrown: unknown) => {
  const error = toError(thrown);
  process.exitCode = exitStatuses[error.code] ?? 1;
  if (process.argv.includes("--json")) printJson({ error });
  print(errorLines(error), process.stderr);
});

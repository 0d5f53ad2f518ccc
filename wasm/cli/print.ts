// Everything that the CLI prints passes through here, so no control character from a model reaches the terminal.
import type { TensorferryError } from "../shared/error.ts";
import {
  commonestFirst,
  type Ends,
  formatAgreement,
  formatBytes,
  formatCount,
  formatDequantized,
  formatError,
  formatSamples,
  formatSome,
  formatType,
  totalOf,
  withCacheFolded,
} from "../shared/format.ts";
import type { FormatOps, Inspection, QuantizationReport, Report, Tensor, Verification } from "../shared/types.ts";

const width = 100;

/** Control characters, line separators and marks that reorder text, spelled as JSON spells them. */
function printable(text: string): string {
  return text.replace(/[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu, (character) => {
    return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  });
}

export function print(lines: string[], stream: NodeJS.WriteStream = process.stdout): void {
  // A reader that has seen enough, such as `head`, is no failure.
  stream.on("error", (error: NodeJS.ErrnoException) => process.exit(error.code === "EPIPE" ? undefined : 1));
  stream.write(lines.map((line) => `${printable(line)}\n`).join(""));
}

export function printJson(value: unknown, stream?: NodeJS.WriteStream): void {
  print([JSON.stringify(value)], stream);
}

export function errorLines({ code, message, nodes }: TensorferryError): string[] {
  // The message's own line breaks stay; those within a name do not.
  const text = nodes.reduce(
    (all, name) => (name.includes("\n") ? all.replaceAll(name, () => printable(name)) : all),
    message,
  );
  const lines = `${code === "internal" ? "internal error" : "error"}: ${text}`.split("\n");
  if (code === "internal") lines.push("This is a bug in tensorferry. Please report it, with the model if you can.");
  if (code === "usage") lines.push("See tensorferry --help.");
  return lines;
}

/** Lines under a label that the first of them carries. */
function labelled(label: string, lines: string[]): string[] {
  return lines.map((line, index) => `  ${(index === 0 ? label : "").padEnd(11)}${line}`);
}

function wrapped(items: string[]): string[] {
  const lines: string[] = [];
  for (const item of items) {
    const last = lines.pop();
    if (last === undefined) lines.push(item);
    else lines.push(...(last.length + item.length < width - 16 ? [`${last}, ${item}`] : [`${last},`, item]));
  }
  return lines;
}

function endLines(ends: Ends): string[] {
  const { inputs, outputs, cache } = withCacheFolded(ends);
  const column = [...inputs, ...outputs].reduce((most, { name }) => Math.max(most, Math.min(name.length, 40)), 0);
  const describe = (tensor: Tensor) => `${tensor.name.padEnd(column)}  ${formatType(tensor)}`;
  return [
    ...labelled("inputs", inputs.map(describe)),
    ...labelled("outputs", outputs.map(describe)),
    ...labelled("cache", cache ? [cache] : []),
  ];
}

function signatureLines({ signatures }: Report): string[] {
  return signatures.flatMap((each) => [
    ...labelled("signature", signatures.length > 1 ? [each.key] : []),
    ...endLines(each),
  ]);
}

function quantizationLines(report: QuantizationReport): string[] {
  const { error, outputs, floatNodes, layers } = report;
  const worst = layers.slice(0, 3).map(({ node, error }) => `${node} (${formatError(error)})`);
  return [
    `error ${formatError(error)} on the calibration samples, with ${formatCount(floatNodes.length, "node")} left in float`,
    ...outputs.map((output) => `${output.name}: ${formatAgreement(output)}`),
    ...(worst.length > 0 ? [`worst layers: ${worst.join(", ")}`] : []),
    formatSamples(report),
  ];
}

function verdictLines(verification: Verification): string[] {
  return [...verification.message.split("\n"), ...(verification.files > 0 ? [formatSamples(verification)] : [])];
}

export function verificationLines(verification: Verification): string[] {
  const errors = verification.outputs.map(({ name, error }) => `${name}  error ${formatError(error)}`);
  return [...verdictLines(verification), ...labelled("outputs", errors)];
}

export function reportLines(report: Report, output: string): string[] {
  const counts = `${totalOf(report.sourceOps)} in the source, ${totalOf(report.ops)} now`;
  const custom = report.opaqueOps > 0 ? `, ${formatCount(report.opaqueOps, "custom op")} carried over` : "";
  const companions = report.files.slice(1).map(({ name, bytes }) => `${name} (${formatBytes(bytes)})`);
  return [
    `Wrote ${output} (${report.from} to ${report.to}, ${formatBytes(report.bytes)})`,
    ...labelled("beside it", companions),
    ...signatureLines(report),
    ...labelled("ops", [`${counts}, with ${formatCount(report.transposes, "transpose")}${custom}`]),
    ...labelled("quantized", report.quantization ? quantizationLines(report.quantization) : []),
    ...labelled("in floats", report.dequantized.length > 0 ? [formatDequantized(report.dequantized)] : []),
    ...labelled("runs in", report.oldestRuntime ? [report.oldestRuntime] : []),
    ...labelled("register", report.registration ?? []),
    ...labelled("verified", report.verification ? verdictLines(report.verification) : []),
    ...labelled("hint", report.hints),
  ];
}

export function inspectionLines(inspection: Inspection, model: string): string[] {
  const { format, bytes, ops, signatures, metadata, warnings, problems, to, convertible } = inspection;
  const problemLines = problems.flatMap(({ op, reason, nodes }) => {
    const shown = formatSome(nodes, 5);
    return [...`${op ? `${op}: ` : ""}${reason}`.split("\n"), ...(shown ? [`  at ${shown}`] : [])];
  });
  return [
    `${model} (${format}, ${formatBytes(bytes)}, ${formatCount(totalOf(ops), "op")})`,
    ...endLines(inspection),
    ...labelled("signatures", wrapped(signatures.filter(Boolean))),
    ...labelled("metadata", wrapped(metadata.map(({ key }) => key))),
    ...labelled("ops", wrapped(commonestFirst(ops).map(([op, count]) => `${op} ${count}`))),
    ...labelled("warnings", warnings),
    ...labelled("problems", problemLines),
    ...(convertible === undefined ? [] : [`It ${convertible ? "converts" : "does not convert"} to ${to}.`]),
  ];
}

export function opsLines(formats: FormatOps[]): string[] {
  return formats.flatMap(({ name, title, reads, writes, profiles }) => [
    `${title} (${name})`,
    ...labelled(`reads ${reads.length}`, wrapped(reads)),
    ...labelled(`writes ${writes?.length}`, wrapped(writes ?? [])),
    ...labelled(
      "profiles",
      Object.entries(profiles).map(([profile, device]) => `${profile}: ${device}`),
    ),
  ]);
}

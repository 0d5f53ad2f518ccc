// How sizes, tensors and op counts read, on a terminal and on the page.
import type { Progress, QuantizationReport, SamplesUsed, Tensor } from "./types.ts";

export function formatBytes(bytes: number): string {
  const units = ["bytes", "KB", "MB", "GB", "TB"];
  const power = Math.min(Math.floor(Math.log10(Math.max(bytes, 1)) / 3), units.length - 1);
  const amount = bytes / 1000 ** power;
  return `${amount.toFixed(power > 0 && amount < 100 ? 1 : 0)} ${units[power]}`;
}

export function formatShape(shape: Tensor["shape"]): string {
  return shape ? `[${shape.map((size) => size ?? "?").join(", ")}]` : "[…]";
}

export function formatType({ type, shape, quantization, heldAs }: Tensor): string {
  if (!type) return "unknown type";
  return `${type} ${formatShape(shape)}${quantization ? " quantized" : ""}${heldAs ? ` as ${heldAs}` : ""}`;
}

export interface Ends {
  inputs: Tensor[];
  outputs: Tensor[];
}

const cacheName = /^(kv_cache_|[kv]_cache_|past_key_values\.|present\.)(?:[kv]_)?\d/;

export function isCache({ name }: { name: string }): boolean {
  return cacheName.test(name);
}

/** A language model has four ends for each layer's keys and values. They become one line, `cache`. */
export function withCacheFolded({ inputs, outputs }: Ends): Ends & { cache?: string } {
  const [taken, given] = [inputs.filter(isCache), outputs.filter(isCache)];
  if (taken.length === 0) return { inputs, outputs };
  const distinct = (texts: string[]) => [...new Set(texts)].join(" and ");
  const names = distinct([...taken, ...given].map(({ name }) => `${cacheName.exec(name)?.[1]}*`));
  return {
    inputs: inputs.filter((input) => !isCache(input)),
    outputs: outputs.filter((output) => !isCache(output)),
    cache: `${names}, ${taken.length} in and ${given.length} out: ${distinct(taken.map(formatType))}`,
  };
}

export function formatError(error: number | null): string {
  return error === null ? "infinite" : error === 0 ? "0" : error.toExponential(1);
}

export function formatCount(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/** The first few of a list, and how many more it has. */
export function formatSome(items: readonly string[], most: number): string {
  return items.slice(0, most).join(", ") + (items.length > most ? ` and ${items.length - most} more` : "");
}

export function formatNumber(number: number | string, digits: number): string {
  if (typeof number === "string" || Number.isSafeInteger(number)) return String(number);
  const rounded = Number(number.toPrecision(digits));
  return Math.abs(rounded) >= 1e9 ? rounded.toExponential() : String(rounded);
}

export function totalOf(ops: Record<string, number>): number {
  return Object.values(ops).reduce((sum, count) => sum + count, 0);
}

export function commonestFirst(ops: Record<string, number>): [string, number][] {
  return Object.entries(ops).sort(([, a], [, b]) => b - a);
}

export function formatDequantized(nodes: string[]): string {
  return `${formatCount(nodes.length, "quantized node")}, for which the runtime has no correct integer kernel`;
}

const stageTitles = {
  balancing: "Balancing channels",
  calibrating: "Calibrating",
  measuring: "Measuring the error",
  ranking: "Ranking layers",
  verifying: "Verifying",
};

export function formatProgress({ stage, done, total, secondsLeft }: Progress): string {
  if (stage === "converting") return "Converting the graph…";
  if (stage === "writing") return `${formatBytes(done)} of ${formatBytes(total)}`;
  const count = `${stageTitles[stage]}: ${done} of ${total}`;
  if (!secondsLeft) return count;
  return `${count}, ${secondsLeft < 90 ? `${Math.ceil(secondsLeft)} s` : `${Math.round(secondsLeft / 60)} min`} left`;
}

export function formatSamples({ samples, files, skippedFiles }: SamplesUsed): string {
  const used = `${formatCount(samples, "sample")} from ${formatCount(files, "file")}`;
  return skippedFiles.length === 0 ? used : `${used}; skipped ${formatSome(skippedFiles, 5)}`;
}

export function formatAgreement({ error, worstPart, cosine, top1 }: QuantizationReport["outputs"][number]): string {
  const part = worstPart === undefined ? "" : ` in its part from ${worstPart}`;
  const top = top1 === undefined ? "" : `, top-1 agreement ${Math.round(100 * top1)}%`;
  return `error ${formatError(error)}${part}, cosine ${cosine.toFixed(4)}${top}`;
}

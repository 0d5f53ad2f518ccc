// How sizes, tensors and op counts read, on a terminal and on the page.
import type { Tensor } from "./types.ts";

export function formatBytes(bytes: number): string {
  const units = ["bytes", "KB", "MB", "GB", "TB"];
  const power = Math.min(Math.floor(Math.log10(Math.max(bytes, 1)) / 3), units.length - 1);
  const amount = bytes / 1000 ** power;
  return `${amount.toFixed(power > 0 && amount < 100 ? 1 : 0)} ${units[power]}`;
}

export function formatShape(shape: Tensor["shape"]): string {
  return shape ? `[${shape.map((size) => size ?? "?").join(", ")}]` : "[…]";
}

export function formatType({ type, shape, quantization }: Tensor): string {
  return type ? `${type} ${formatShape(shape)}${quantization ? " quantized" : ""}` : "unknown type";
}

export function formatError(error: number | null): string {
  return error === null ? "infinite" : error === 0 ? "0" : error.toExponential(1);
}

export function formatCount(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

export function totalOf(ops: Record<string, number>): number {
  return Object.values(ops).reduce((sum, count) => sum + count, 0);
}

export function commonestFirst(ops: Record<string, number>): [string, number][] {
  return Object.entries(ops).sort(([, a], [, b]) => b - a);
}

export function formatDequantized(nodes: string[]): string {
  return `${formatCount(nodes.length, "quantized node")}, for which the runtime has no sound integer kernel`;
}

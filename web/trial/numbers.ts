// What the views of an output share.
import type { Numbers } from "tensorferry";
import { formatNumber } from "../../wasm/shared/format.ts";

export type Range = [low: number, high: number];

/** Of the finite values. */
export function rangeOf(...lists: Float32Array[]): Range {
  let [low, high] = [Infinity, -Infinity];
  for (const values of lists)
    for (const value of values) {
      if (!Number.isFinite(value)) continue;
      low = Math.min(low, value);
      high = Math.max(high, value);
    }
  return low <= high ? [low, high] : [0, 0];
}

/** Where the value lies in the range, from 0 to 1. */
export function shareOf(value: number, [low, high]: Range): number {
  return Math.min(Math.max((value - low) / (high - low) || 0, 0), 1);
}

/** The first of a batch. */
export function firstOf({ shape, values }: Numbers, rank: number): Numbers {
  if (shape.length <= rank) return { shape, values };
  return { shape: shape.slice(1), values: values.subarray(0, values.length / (shape[0] || 1)) };
}

export function formatValue(value: number): string {
  return formatNumber(value, 3);
}

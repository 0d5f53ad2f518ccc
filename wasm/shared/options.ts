// Separates what a host handles itself from the options that go to the core.
import { fail } from "./error.ts";
import type { ConvertOptions } from "./types.ts";

/** Options that JSON carries unchanged. */
export type Settings = Record<string, unknown>;

export type SampleOption = "data" | "calibration" | "labels";

/** What JSON would silently change or drop is converted or refused. */
function plain(key: string, value: unknown): unknown {
  if (typeof value === "bigint") return Number(value);
  if (value instanceof Map) return Object.fromEntries(value);
  if (value instanceof Set || ArrayBuffer.isView(value)) return [...(value as Iterable<unknown>)];
  if (typeof value === "function" || (typeof value === "number" && !Number.isFinite(value))) {
    fail("usage", `the options hold ${typeof value === "function" ? "a function" : value} at "${key}"`);
  }
  return value;
}

export function splitOptions<Files>(options: Partial<ConvertOptions<Files>> | undefined) {
  const { entry, signal, onProgress, spellOption, data, calibration, labels, ...rest } = { ...options };
  const samples = Object.entries({ data, calibration, labels }).filter(([, files]) => files !== undefined);
  const settings: Settings = JSON.parse(JSON.stringify(rest, plain));
  return { entry, signal, onProgress, spellOption, settings, samples: samples as [SampleOption, Files][] };
}

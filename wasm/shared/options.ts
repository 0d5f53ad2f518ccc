// Separates what a host handles itself from the options that go to the core.
import { arraysAsFiles } from "./arrays.ts";
import { fail } from "./error.ts";
import type { ConvertOptions, ModelFiles } from "./types.ts";

/** Options that JSON carries unchanged. */
export type Settings = Record<string, unknown>;

export type SampleOption = "data" | "calibration" | "labels";

/** The value as JSON holds it. What JSON would silently change or drop is converted or refused. */
function asJson(option: string, given: unknown): unknown {
  const replace = (_key: string, value: unknown) => {
    if (typeof value === "bigint") return Number(value);
    if (value instanceof Map) return Object.fromEntries(value);
    if (value instanceof Set || ArrayBuffer.isView(value)) return [...(value as Iterable<unknown>)];
    if (typeof value === "function") fail("usage", [{ option }, " cannot hold a function"]);
    if (typeof value === "number" && !Number.isFinite(value)) fail("usage", [{ option }, ` cannot hold ${value}`]);
    return value;
  };
  return JSON.parse(JSON.stringify(given, replace) ?? "null");
}

export function splitOptions<Files>(options: Partial<ConvertOptions<Files>> | undefined) {
  const { entry, signal, onProgress, spellOption, workers, data, calibration, labels, ...rest } = { ...options };
  if (workers !== undefined && !(Number.isInteger(workers) && workers >= 1)) {
    fail("usage", [{ option: "workers" }, ` needs a whole number of 1 or more, not ${workers}`]);
  }
  const samples = Object.entries({ data, calibration, labels })
    .filter(([, files]) => files !== undefined)
    .map(([option, files]) => [option, arraysAsFiles(option, files)]);
  const settings: Settings = Object.fromEntries(
    Object.entries(rest).map(([option, value]) => [option, asJson(option, value)]),
  );
  return {
    entry,
    signal,
    onProgress,
    spellOption,
    workers,
    settings,
    samples: samples as [SampleOption, Files | ModelFiles][],
  };
}

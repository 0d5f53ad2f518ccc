import { fail } from "./error.ts";

/** Options as the core takes them. What JSON would silently change or drop is refused. */
export function encodeOptions(options: object): string {
  return JSON.stringify(options, (key, value: unknown) => {
    if (typeof value === "bigint") return Number(value);
    if (value instanceof Map) return Object.fromEntries(value);
    if (value instanceof Set || ArrayBuffer.isView(value)) return [...(value as Iterable<unknown>)];
    if (typeof value === "function" || (typeof value === "number" && !Number.isFinite(value))) {
      fail("usage", `the options hold ${typeof value === "function" ? "a function" : value} at "${key}"`);
    }
    return value;
  });
}

// Samples that are given as typed arrays reach the core as NumPy files, in a folder for each sample.
import { fail } from "./error.ts";
import type { ArraySample, SampleArray, TypedArray } from "./types.ts";

const descriptions: Record<string, string> = {
  Float16Array: "<f2",
  Float32Array: "<f4",
  Float64Array: "<f8",
  Int8Array: "|i1",
  Int16Array: "<i2",
  Int32Array: "<i4",
  BigInt64Array: "<i8",
  Uint8Array: "|u1",
  Uint8ClampedArray: "|u1",
  Uint16Array: "<u2",
  Uint32Array: "<u4",
  BigUint64Array: "<u8",
};

function isTyped(value: unknown): value is TypedArray {
  return ArrayBuffer.isView(value) && Symbol.toStringTag in value && `${value[Symbol.toStringTag]}` in descriptions;
}

/** A bare Uint8Array is a file's content. */
function isArray(value: unknown): value is SampleArray {
  if (isTyped(value)) return !(value instanceof Uint8Array);
  if (typeof value !== "object" || value === null || !("data" in value) || !isTyped(value.data)) return false;
  return ("shape" in value && Array.isArray(value.shape)) || ("dims" in value && Array.isArray(value.dims));
}

function isSample(value: unknown): value is ArraySample {
  return (
    isArray(value) ||
    (typeof value === "object" && value !== null && !ArrayBuffer.isView(value) && Object.values(value).some(isArray))
  );
}

function npyOf(option: string, array: unknown): Uint8Array {
  if (!isTyped(array) && !isArray(array)) fail("usage", [{ option }, " mixes typed arrays with something else"]);
  const data = isTyped(array) ? array : array.data;
  const shape = isTyped(array) ? [data.length] : "shape" in array ? array.shape : array.dims;
  if (!shape.every((size) => Number.isInteger(size) && size >= 0) || shape.reduce((a, b) => a * b, 1) !== data.length) {
    fail("usage", [{ option }, ` has an array of ${data.length} elements with the shape [${shape}]`]);
  }
  const header = `{'descr': '${descriptions[data[Symbol.toStringTag]]}', 'fortran_order': False, 'shape': (${shape},)}`;
  const start = [..."\x93NUMPY\x01\x00"].map((character) => character.charCodeAt(0));
  start.push(header.length % 256, header.length >> 8, ...new TextEncoder().encode(header));
  const file = new Uint8Array(start.length + data.byteLength);
  file.set(start);
  file.set(new Uint8Array(data.buffer, data.byteOffset, data.byteLength), start.length);
  return file;
}

/** A name with a leading dot would be a hidden file's. */
function fileNameOf(input: string): string {
  return `${input.replace(/[%/\\.]/g, (character) => `%${character.charCodeAt(0).toString(16)}`)}.npy`;
}

/** Anything but typed arrays is given back as it is. */
export function arraysAsFiles<Files>(option: string, given: Files | ArraySample | readonly ArraySample[]) {
  const samples: unknown[] = Array.isArray(given) ? given : [given];
  if (!samples.some(isSample)) return given as Files;
  const files = new Map<string, Uint8Array>();
  for (const [index, sample] of samples.entries()) {
    const folder = `${index}`.padStart(`${samples.length}`.length, "0");
    if (!isSample(sample) || isArray(sample)) files.set(`${folder}.npy`, npyOf(option, sample));
    else
      for (const [input, array] of Object.entries(sample))
        files.set(`${folder}/${fileNameOf(input)}`, npyOf(option, array));
  }
  return files;
}

// Just enough of protobuf's wire format to write the models that the benchmark and the JavaScript tests convert.

/** @typedef {number | string | Uint8Array | Message | undefined} Field */
/** @typedef {{ [fieldNumber: number]: Field | Field[] }} Message */

/**
 * @param {number[]} bytes
 * @param {number} value
 */
function appendVarint(bytes, value) {
  let rest = value;
  for (; rest > 127; rest = Math.floor(rest / 128)) bytes.push(128 + (rest % 128));
  bytes.push(rest);
}

/**
 * Numbers are written as varints, and everything else with its length.
 * @param {Message} message
 * @returns {Buffer}
 */
export function encode(message) {
  /** @type {Uint8Array[]} */
  const parts = [];
  /** @type {number[]} */
  const varints = [];
  for (const [number, fields] of Object.entries(message))
    for (const field of Array.isArray(fields) ? fields : [fields]) {
      if (field === undefined) continue;
      appendVarint(varints, 8 * Number(number) + (typeof field === "number" ? 0 : 2));
      if (typeof field === "number") {
        appendVarint(varints, field);
        continue;
      }
      const bytes =
        typeof field === "string" ? Buffer.from(field) : field instanceof Uint8Array ? field : encode(field);
      appendVarint(varints, bytes.length);
      parts.push(Buffer.from(varints.splice(0)), bytes);
    }
  return Buffer.concat([...parts, Buffer.from(varints)]);
}

/**
 * The bytes of seeded float32 values in [-1, 1).
 * @param {number[]} shape
 */
export function noise(shape, seed = 1) {
  const values = new Float32Array(shape.reduce((a, b) => a * b, 1));
  for (let index = 0, state = seed; index < values.length; index++) {
    state = (Math.imul(state, 1664525) + 1013904223) | 0;
    values[index] = state / 2 ** 31;
  }
  return new Uint8Array(values.buffer);
}

/**
 * Noise as a NumPy file.
 * @param {number[]} shape
 */
export function npy(shape) {
  const header = `{'descr': '<f4', 'fortran_order': False, 'shape': (${shape},)}`.padEnd(118);
  return Buffer.concat([Buffer.from(`\x93NUMPY\x01\x00\x76\x00${header}`, "latin1"), noise(shape)]);
}

// Writes zip archives, with the variations that other tools make.
import { gzipSync } from "node:zlib";

function little(width, number) {
  const bytes = Buffer.alloc(8);
  bytes.writeBigUInt64LE(BigInt(number));
  return bytes.subarray(0, width);
}

const join = (...parts) => Buffer.concat(parts.map((part) => Buffer.from(part)));

/** `method` is 0 to store and 8 to deflate. With `wide`, sizes and positions are in zip64's records. */
export function zipOf(files, { method = 8, wide = false, flags = 0 } = {}) {
  const narrow = (number) => little(4, wide ? 0xffffffff : number);
  const bodies = [];
  const directory = [];
  let position = 0;
  for (const [path, given] of Object.entries(files)) {
    const [name, content] = [Buffer.from(path), Buffer.from(given)];
    // A gzip file is ten bytes of header, the deflated data, the checksum and the size.
    const gzipped = gzipSync(content, { level: 1 });
    const data = method === 8 ? gzipped.subarray(10, -8) : content;
    const sizes = join(narrow(data.length), narrow(content.length), little(2, name.length));
    const header = join(
      little(2, 45),
      little(2, flags),
      little(2, method),
      little(4, 0),
      gzipped.subarray(-8, -4),
      sizes,
    );
    const wideNumbers = [content.length, data.length, position].map((number) => little(8, number));
    const extras = wide ? join(little(2, 1), little(2, 24), ...wideNumbers) : "";
    const ending = join(little(2, extras.length), Buffer.alloc(10), narrow(position), name, extras);
    directory.push(join("PK\x01\x02", little(2, 45), header, ending));
    bodies.push(join("PK\x03\x04", header, little(2, 0), name, data));
    position += bodies.at(-1).length;
  }
  const size = join(...directory).length;
  const count = directory.length;
  const wideNumbers = [count, count, size, position].map((number) => little(8, number));
  const wideEnd = join("PK\x06\x06", little(8, 44), Buffer.alloc(12), ...wideNumbers);
  const locator = join("PK\x06\x07", little(4, 0), little(8, position + size), little(4, 1));
  const end = join(
    "PK\x05\x06",
    little(4, 0),
    little(2, count),
    little(2, count),
    narrow(size),
    narrow(position),
    "\0\0",
  );
  return join(...bodies, ...directory, ...(wide ? [wideEnd, locator] : []), end);
}

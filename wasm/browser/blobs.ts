// Reads a blob in slices, so that a model need not fit in memory. Only a worker can do so synchronously.
import { fail } from "../shared/error.ts";
import type { InputFile } from "../shared/files.ts";

declare const FileReaderSync: new () => { readAsArrayBuffer(blob: Blob): ArrayBuffer };

// Each slice is a round trip to another process, so small reads share blocks, of which the latest are kept.
const blockSize = 256 << 10;
const mostBlocks = 256;
const mostAtOnce = 8 << 20;
const blocks = new Map<string, Uint8Array>();
let fileCount = 0;

function readSlice(name: string, blob: Blob, start: number, end: number): Uint8Array {
  try {
    const bytes = new Uint8Array(new FileReaderSync().readAsArrayBuffer(blob.slice(start, end)));
    if (bytes.length === end - start) return bytes;
  } catch (error) {
    if (!(error instanceof DOMException)) throw error;
  }
  fail("io", `cannot read ${name}: it was changed, moved or removed after it was chosen`);
}

function cached(key: string, load: () => Uint8Array): Uint8Array {
  const block = blocks.get(key) ?? load();
  blocks.delete(key);
  blocks.set(key, block);
  const [oldest = ""] = blocks.keys();
  if (blocks.size > mostBlocks) blocks.delete(oldest);
  return block;
}

export function blobFile(name: string, blob: Blob): InputFile {
  const file = fileCount++;
  /** Bytes from `start` on: all up to `end`, or fewer. */
  const next = (start: number, end: number) => {
    if (end - start >= blockSize) return readSlice(name, blob, start, Math.min(end, start + mostAtOnce));
    const first = start - (start % blockSize);
    const block = cached(`${file} ${first}`, () =>
      readSlice(name, blob, first, Math.min(first + blockSize, blob.size)),
    );
    return block.subarray(start - first, end - first);
  };
  return {
    size: blob.size,
    read(offset, into) {
      for (let done = 0; done < into.length; ) {
        const part = next(offset + done, offset + into.length);
        into.set(part, done);
        done += part.length;
      }
    },
  };
}

// Reads a blob in slices, so that a model need not fit in memory. Only a worker can do so synchronously.
import { fail } from "../shared/error.ts";
import type { InputFile } from "../shared/files.ts";

declare const FileReaderSync: new () => { readAsArrayBuffer(blob: Blob): ArrayBuffer };

// Each slice is a round trip to another process, so reads share blocks, of which the latest are kept. A block starts at
// a multiple of its size. Reads of the graph hop about and take small ones; a run of weights takes ever larger ones.
const [smallBlock, mediumBlock, largeBlock] = [256 << 10, 2 << 20, 16 << 20];
const blockSizes = [largeBlock, mediumBlock, smallBlock];
/** A read of this size is of weights, so it starts with a medium block. */
const leastOfWeights = 64 << 10;
const mostKept = 128 << 20;
const blocks = new Map<string, Uint8Array>();
let bytesKept = 0;
let fileCount = 0;

function readSlice(name: string, blob: Blob, start: number, end: number): Uint8Array {
  try {
    const bytes = new Uint8Array(new FileReaderSync().readAsArrayBuffer(blob.slice(start, end)));
    if (bytes.length === end - start) return bytes;
  } catch (error) {
    // Only a lack of memory is not the file's fault. Firefox's errors here are of no standard class.
    if (error instanceof RangeError) throw error;
  }
  fail("io", `cannot read ${name}: it was changed, moved or removed after it was chosen`);
}

function cached(key: string, load: () => Uint8Array): Uint8Array {
  const block = blocks.get(key) ?? load();
  if (!blocks.delete(key)) bytesKept += block.length;
  blocks.set(key, block);
  for (const [oldest, { length }] of blocks) {
    if (bytesKept <= mostKept) break;
    blocks.delete(oldest);
    bytesKept -= length;
  }
  return block;
}

export function blobFile(name: string, blob: Blob): InputFile {
  const file = fileCount++;
  const keyOf = (start: number, size: number) => `${file} ${size} ${Math.floor(start / size)}`;
  /** The latest blocks that were fetched one after another. */
  const run = { start: 0, end: 0 };
  const sizeToFetch = (start: number, end: number) => {
    const carriesOn = (size: number) => start - (start % size) === run.end && size <= run.end - run.start;
    return Math.max(blockSizes.find(carriesOn) ?? 0, end - start >= leastOfWeights ? mediumBlock : smallBlock);
  };
  const fetchBlock = (first: number, size: number) => {
    if (first !== run.end) run.start = first;
    run.end = Math.min(first + size, blob.size);
    return readSlice(name, blob, first, run.end);
  };
  /** Bytes from `start` on: all up to `end`, or fewer. */
  const next = (start: number, end: number) => {
    const size = blockSizes.find((size) => blocks.has(keyOf(start, size))) ?? sizeToFetch(start, end);
    const first = start - (start % size);
    return cached(keyOf(start, size), () => fetchBlock(first, size)).subarray(start - first, end - first);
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

// Whether files on disk are still what they were when the user chose them.
import type { Files } from "./intake.ts";

/** Other browsers refuse to read a file that has changed. Firefox reads its new bytes, so those are compared. */
const readsChangedFiles = navigator.userAgent.includes("Firefox");
const blockSize = 1 << 20;
/** Of a larger file, evenly spaced blocks are compared. */
const mostBlocks = 300;

async function fingerprintOf(file: File): Promise<string> {
  const stride = Math.max(blockSize, Math.ceil(file.size / mostBlocks));
  const digests: string[] = [];
  for (let start = 0; start < (readsChangedFiles ? file.size : 1); start += stride) {
    const block = await file.slice(start, start + (readsChangedFiles ? blockSize : 1)).arrayBuffer();
    digests.push(`${checksumOf(block)}`);
  }
  return digests.join();
}

/** FNV-1a over words. The browser's own digests need HTTPS. */
function checksumOf(block: ArrayBuffer): number {
  const words = new Int32Array(block, 0, block.byteLength >> 2);
  let sum = block.byteLength;
  for (const parts of [words, new Uint8Array(block, words.byteLength)])
    for (let index = 0; index < parts.length; index++)
      sum = Math.imul(sum ^ (parts[index] ?? 0), 16777619) ^ (sum >>> 15);
  return sum;
}

const fingerprints = new WeakMap<File, Promise<string | undefined>>();

function tryFingerprint(file: File): Promise<string | undefined> {
  return fingerprintOf(file).catch(() => undefined);
}

export function remember(files: Files): void {
  for (const file of files.values()) if (!fingerprints.has(file)) fingerprints.set(file, tryFingerprint(file));
}

export async function failIfChanged(files: Files): Promise<void> {
  for (const [path, file] of files) {
    const [before, now] = await Promise.all([fingerprints.get(file), tryFingerprint(file)]);
    if (now === undefined || now !== before)
      throw new Error(`${path} was changed, moved or removed after it was chosen; drop the model again`);
  }
}

// The worker that runs one call's wasm. It reads files in slices, so a model need not fit in memory.
import { Core, type Plan } from "../shared/core.ts";
import { fail, toError } from "../shared/error.ts";
import { bytesFile, type InputFile, type Job, type Located, namedFiles } from "../shared/files.ts";
import type { Calls, PostedFiles, Reply, Request } from "./protocol.ts";

declare const FileReaderSync: new () => { readAsArrayBuffer(blob: Blob): ArrayBuffer };

// Each slice and each chunk is a round trip to another process or thread, so they are large.
const sliceSize = 4 << 20;
const chunkSize = 4 << 20;

function readSlice(name: string, blob: Blob, start: number, end: number): Uint8Array {
  try {
    const bytes = new Uint8Array(new FileReaderSync().readAsArrayBuffer(blob.slice(start, end)));
    if (bytes.length === end - start) return bytes;
  } catch (error) {
    if (!(error instanceof DOMException)) throw error;
  }
  fail("io", `cannot read ${name}: it was changed, moved or removed after it was chosen`);
}

function blobFile(name: string, blob: Blob): InputFile {
  return {
    size: blob.size,
    read(offset, into) {
      for (let done = 0; done < into.length; done += sliceSize) {
        into.set(readSlice(name, blob, offset + done, offset + Math.min(done + sliceSize, into.length)), done);
      }
    },
  };
}

function open({ files, entry }: Located<PostedFiles>): Located {
  const opened = new Map<string, InputFile>();
  for (const [name, content] of files) {
    opened.set(name, content instanceof Blob ? blobFile(name, content) : bytesFile(content));
  }
  return { files: namedFiles(opened), entry };
}

function openJob({ model, settings, samples }: Job<PostedFiles>): Job {
  return { model: open(model), settings, samples: samples.map(([option, files]) => [option, open(files)]) };
}

let core: Core;
let plan: Plan;

const calls: Calls = {
  async start(module) {
    core = await Core.create(module);
  },
  convert(job) {
    plan = core.convert(openJob(job));
    return plan.report;
  },
  read: (file, offset) => plan.read(file, offset, chunkSize).slice(),
  inspect: (job) => core.inspect(openJob(job)),
  verify: (job, converted) => core.verify(openJob(job), open(converted)),
  ops: (settings) => core.ops(settings),
};

self.onmessage = async ({ data: { call, args } }: MessageEvent<Request>) => {
  try {
    const value: unknown = await Reflect.apply(calls[call], undefined, args);
    self.postMessage({ value } satisfies Reply, { transfer: value instanceof Uint8Array ? [value.buffer] : [] });
  } catch (error) {
    self.postMessage({ failure: toError(error).toJSON() } satisfies Reply);
  }
};

// The worker that runs one call's wasm.
import { Core, type Plan } from "../shared/core.ts";
import { toError } from "../shared/error.ts";
import { bytesFile, type InputFile, type Located, namedFiles, openJob } from "../shared/files.ts";
import { blobFile } from "./blobs.ts";
import type { Calls, PostedFiles, Reply, Request } from "./protocol.ts";

/** Each chunk is a round trip to another thread, so they are large. */
const chunkSize = 4 << 20;

function openAll(files: PostedFiles): Map<string, InputFile> {
  const opened = new Map<string, InputFile>();
  for (const [name, content] of files) {
    opened.set(name, content instanceof Blob ? blobFile(name, content) : bytesFile(content));
  }
  return opened;
}

function open({ files, entry }: Located<PostedFiles>): Located {
  return { files: namedFiles(openAll(files)), entry };
}

let core: Core;
let plan: Plan;

const calls: Calls = {
  async start(module) {
    core = await Core.create(module);
  },
  begin: (job, converted) => core.begin(openJob(job, open), converted && open(converted)),
  run: (item) => core.run(item),
  giveFindings: () => core.giveFindings(),
  absorbFindings: (findings) => core.absorbFindings(findings),
  resume: (findings) => core.resume(findings),
  plan() {
    plan = core.plan();
    return plan.report;
  },
  read: (file, offset) => plan.read(file, offset, chunkSize).slice(),
  inspect: (job) => core.inspect(openJob(job, open)),
  verification: () => core.verification(),
  tryOn: (job, converted, sample) => core.tryOn(openJob(job, open), open(converted), sample),
  survey: (files, entry) => core.survey(openAll(files), entry),
  ops: (settings) => core.ops(settings),
};

self.onmessage = async ({ data: { call, args } }: MessageEvent<Request>) => {
  try {
    const value: unknown = await Reflect.apply(calls[call], undefined, args);
    self.postMessage({ value } satisfies Reply, { transfer: value instanceof Uint8Array ? [value.buffer] : [] });
  } catch (error) {
    self.postMessage({ failure: toError(error).failure } satisfies Reply);
  }
};

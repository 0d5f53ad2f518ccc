// A conversion's result. Its bytes are computed from the source as they are asked for, any number of times.
import { fail, throwIfCancelled, toError } from "./error.ts";
import type { ConvertOptions, FileContent, Report, VerifyOptions } from "./types.ts";

/** Gives the chunk of a file that starts at `offset`. The caller may keep it. */
export type ReadChunk = (file: number, offset: number) => Promise<Uint8Array<ArrayBuffer>>;

export type Watchers = Pick<ConvertOptions, "onProgress" | "signal">;

/** Every chunk of one of a report's files, with progress counted over all of them. */
export async function* chunksOf(
  report: Pick<Report, "files">,
  file: number,
  read: ReadChunk,
  { onProgress, signal }: Watchers,
): AsyncGenerator<Uint8Array<ArrayBuffer>, undefined> {
  const sizes = report.files.map(({ bytes }) => bytes);
  const sum = (end: number) => sizes.slice(0, end).reduce((a, b) => a + b, 0);
  const [before, total] = [sum(file), sum(sizes.length)];
  for (let offset = 0; offset < (sizes[file] ?? 0); ) {
    throwIfCancelled(signal);
    const chunk = await read(file, offset);
    offset += chunk.length;
    yield chunk;
    onProgress?.({ stage: "writing", done: before + offset, total });
  }
}

/** A browser can move a blob's parts to disk as they come. Each costs round trips to another process, so they are large. */
const chunksInPart = 8;

export class OutputFile {
  readonly name: string;
  readonly size: number;
  readonly #chunks: () => ReturnType<typeof chunksOf>;

  /** @internal */
  constructor(name: string, size: number, chunks: () => ReturnType<typeof chunksOf>) {
    this.name = name;
    this.size = size;
    this.#chunks = chunks;
  }

  /** Holds one chunk at a time, whatever the file's size. */
  stream(): ReadableStream<Uint8Array<ArrayBuffer>> {
    const chunks = this.#chunks();
    return new ReadableStream({
      async pull(controller) {
        const { done, value } = await chunks.next();
        if (done) controller.close();
        else controller.enqueue(value);
      },
    });
  }

  async bytes(): Promise<Uint8Array<ArrayBuffer>> {
    const bytes = allocate(this.size);
    let offset = 0;
    for await (const chunk of this.#chunks()) {
      bytes.set(chunk, offset);
      offset += chunk.length;
    }
    return bytes;
  }

  async blob(): Promise<Blob> {
    const parts: Blob[] = [];
    const waiting: Uint8Array<ArrayBuffer>[] = [];
    for await (const chunk of this.#chunks()) {
      if (waiting.push(chunk) === chunksInPart) parts.push(new Blob(waiting.splice(0)));
    }
    return new Blob([...parts, ...waiting], { type: "application/octet-stream" });
  }
}

/** The options of a conversion that bear on what its result should compute. */
function comparable<Files>(options: ConvertOptions<Files>): VerifyOptions<Files> {
  const { signal, onProgress, outputName, labels, verify, trace, ...rest } = options;
  return rest;
}

function allocate(size: number): Uint8Array<ArrayBuffer> {
  try {
    return new Uint8Array(size);
  } catch (error) {
    throw toError(error);
  }
}

export class Result<Files = unknown> {
  readonly report: Report;
  /** The model, then any companions that must be saved beside it under their names. */
  readonly files: readonly OutputFile[];

  /** @internal What `verify` needs to read the source as the conversion did. */
  readonly verifyOptions: VerifyOptions<Files>;

  /** @internal */
  constructor(report: Report, read: ReadChunk, options: ConvertOptions<Files>) {
    const { signal, onProgress } = options;
    this.report = report;
    this.verifyOptions = comparable(options);
    this.files = report.files.map(
      ({ name, bytes }, file) =>
        new OutputFile(name, bytes, () => chunksOf(report, file, read, { signal, onProgress })),
    );
  }

  stream(): ReadableStream<Uint8Array<ArrayBuffer>> {
    return this.#only().stream();
  }

  async bytes(): Promise<Uint8Array<ArrayBuffer>> {
    return this.#only().bytes();
  }

  async blob(): Promise<Blob> {
    return this.#only().blob();
  }

  /** @internal The files by name, each as `read` gives it. */
  async gathered(read: (file: OutputFile) => Promise<FileContent>): Promise<Map<string, FileContent>> {
    const files = new Map<string, FileContent>();
    for (const file of this.files) files.set(file.name, await read(file));
    return files;
  }

  /** The model without its companions would be a broken one. */
  #only(): OutputFile {
    const [model, ...companions] = this.files;
    if (!model || companions.length > 0) fail("usage", "the result has several files: read each of `result.files`");
    return model;
  }
}

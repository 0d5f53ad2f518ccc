// The package in a browser. Each call runs in a worker of its own.

import { gather } from "../shared/files.ts";
import { encodeOptions } from "../shared/options.ts";
import { type ReadChunk, Result, type Watchers } from "../shared/result.ts";
import type {
  ConvertOptions,
  FormatOps,
  Inspection,
  InspectOptions,
  ModelFiles,
  OpsOptions,
  Report,
} from "../shared/types.ts";
import { Session } from "./session.ts";

export * from "../shared/index.ts";

export type Model = ModelFiles;

/** Ends a worker once nothing can read from it any more. */
const abandoned = new FinalizationRegistry<Session>((session) => session.close());

class Conversion extends Result {
  readonly #session: Session;

  /** @internal */
  constructor(report: Report, session: Session, watchers: Watchers) {
    const read: ReadChunk = (file, offset) => session.call("read", file, offset);
    super(report, read, watchers);
    this.#session = session;
    abandoned.register(read, session);
  }

  /** Ends the worker now rather than at some later garbage collection. The files cannot be read afterwards. */
  close(): void {
    this.#session.close();
  }
}

export type { Conversion };

/** Converts a model's graph. The weights are read when the result is, so the source must stay as it is until then. */
export async function convert(model: Model, options: ConvertOptions): Promise<Conversion> {
  const { entry, signal, onProgress, ...settings } = { ...options };
  const [files, encoded] = [gather(model, entry), encodeOptions(settings)];
  onProgress?.({ stage: "converting", done: 0, total: 0 });
  const session = await Session.start(signal);
  const report = await session.closingOnFailure(session.call("convert", files, encoded));
  return new Conversion(report, session, { signal, onProgress });
}

/** Describes a model: its inputs, outputs and graph, and what stands in the way of converting it. */
export async function inspect(model: Model, { entry, signal, ...settings }: InspectOptions = {}): Promise<Inspection> {
  const [files, encoded] = [gather(model, entry), encodeOptions(settings)];
  const session = await Session.start(signal);
  return session.call("inspect", files, encoded).finally(() => session.close());
}

/** Lists the ops that each format's reader and writer know. */
export async function ops(options: OpsOptions = {}): Promise<FormatOps[]> {
  const encoded = encodeOptions(options);
  const session = await Session.start();
  return session.call("ops", encoded).finally(() => session.close());
}

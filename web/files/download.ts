// Hands a conversion's files to the browser as one download.
import { makeZip, predictLength } from "client-zip";
import type { OutputFile } from "tensorferry";

/** Sent with a port, on which the service worker asks for each chunk. Safari cannot transfer a stream. */
export interface StreamedDownload {
  address: string;
  name: string;
  size: number;
}

export type Demand = "ready" | "more" | "cancel";
export type Supply = Uint8Array | "end" | "failure";

export interface Saved {
  name: string;
  /** The files, unless they were too large to keep. */
  files?: Map<string, Blob>;
}

/** Up to this size a result is kept in blobs, from which its graph is drawn. */
const mostKept = 1e9;

export function downloadBlob(name: string, blob: Blob): void {
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

/** The browser writes the stream to disk as it comes, and discards the file if the stream fails. */
async function downloadStream(worker: ServiceWorker, name: string, size: number, source: ReadableStream<Uint8Array>) {
  const { port1: port, port2 } = new MessageChannel();
  const demands = new ReadableStream<Demand>({
    start(controller) {
      port.onmessage = ({ data }) => controller.enqueue(data);
    },
  }).getReader();
  const supply = (what: Supply) => port.postMessage(what);
  const address = new URL(`download/${crypto.randomUUID()}`, worker.scriptURL).href;
  worker.postMessage({ address, name, size } satisfies StreamedDownload, [port2]);
  await demands.read();
  document.body.append(Object.assign(document.createElement("iframe"), { hidden: true, src: address }));
  const keepAwake = setInterval(() => worker.postMessage(null), 10_000);
  const sink = new WritableStream<Uint8Array>({
    async write(chunk) {
      if ((await demands.read()).value === "cancel") throw new Error("the download was cancelled in the browser");
      supply(chunk);
    },
    close: () => supply("end"),
    abort: () => supply("failure"),
  });
  await source.pipeTo(sink).finally(() => clearInterval(keepAwake));
}

function zipOf(files: { name: string; input: Blob | ReadableStream<Uint8Array>; size: number }[]) {
  // A fixed date, so that the same model gives the same archive.
  return makeZip(files.map((file) => ({ ...file, lastModified: new Date(1980, 0, 1) })));
}

/** A result that is ready to be handed to the browser. */
export interface Download extends Saved {
  start(): Promise<void> | void;
}

export async function prepareDownload(files: readonly OutputFile[]): Promise<Download> {
  const only = files.length === 1 ? files[0] : undefined;
  const name = only?.name ?? `${files[0]?.name}.zip`;
  const size = only?.size ?? Number(predictLength(files.map(({ name, size }) => ({ name, size }))));
  const worker = IS_SITE && size > mostKept && navigator.serviceWorker?.controller;
  if (worker) {
    const stream = () => only?.stream() ?? zipOf(files.map((file) => ({ ...file, input: file.stream() })));
    return { name, start: () => downloadStream(worker, name, size, stream()) };
  }
  const blobs = new Map<string, Blob>();
  for (const file of files) blobs.set(file.name, await file.blob());
  const parts = [...blobs].map(([name, input]) => ({ name, input, size: input.size }));
  const whole = blobs.get(name) ?? (await new Response(zipOf(parts)).blob());
  return { name, files: blobs, start: () => downloadBlob(name, whole) };
}

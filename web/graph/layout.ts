// Lays a diagram out off the main thread. The layout code is loaded only when a graph is first shown.
import type { Diagram, Layout } from "./diagram.ts";

let workerAddress: Promise<string> | undefined;

export async function layOut(diagram: Diagram, cancelled: AbortSignal): Promise<Layout> {
  workerAddress ??= import("#layout-worker-source").then(({ default: source }) => {
    return URL.createObjectURL(new Blob([source], { type: "text/javascript" }));
  });
  const address = await workerAddress;
  cancelled.throwIfAborted();
  const worker = new Worker(address, { name: "layout" });
  return new Promise<Layout>((resolve, reject) => {
    worker.onmessage = ({ data }) => resolve(data);
    worker.onerror = ({ message }) => reject(new Error(message));
    cancelled.addEventListener("abort", () => reject(cancelled.reason));
    worker.postMessage(diagram);
  }).finally(() => worker.terminate());
}

// Lays a diagram out off the main thread. The code comes with the page's own, since a later deployment may not have it.
import workerSource from "#layout-worker-source";
import type { Diagram, Layout } from "./diagram.ts";

const address = URL.createObjectURL(new Blob([workerSource], { type: "text/javascript" }));

export async function layOut(diagram: Diagram, cancelled: AbortSignal): Promise<Layout> {
  cancelled.throwIfAborted();
  const worker = new Worker(address, { name: "layout" });
  return new Promise<Layout>((resolve, reject) => {
    worker.onmessage = ({ data }) => resolve(data);
    worker.onerror = ({ message }) => reject(new Error(message));
    cancelled.addEventListener("abort", () => reject(cancelled.reason));
    worker.postMessage(diagram);
  }).finally(() => worker.terminate());
}

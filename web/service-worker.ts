// Keeps the site's files for use offline, and turns a stream from the page into a download of any size.
import type { Demand, StreamedDownload, Supply } from "./files/download.ts";

interface WorkerEvent {
  request: Request;
  data?: StreamedDownload;
  ports: MessagePort[];
  waitUntil(work: Promise<unknown>): void;
  respondWith(response: Response | Promise<Response>): void;
}

// TypeScript cannot load the types of a page and of a service worker together.
declare const self: {
  registration: ServiceWorkerRegistration;
  clients: { claim(): Promise<void> };
  skipWaiting(): Promise<void>;
  addEventListener(type: string, listener: (event: WorkerEvent) => void): void;
};

const cachePrefix = `tensorferry ${self.registration.scope} `;
const cacheName = cachePrefix + SITE_VERSION;
const downloads = new Map<string, StreamedDownload & { port: MessagePort }>();

async function install(): Promise<void> {
  const cache = await caches.open(cacheName);
  await cache.addAll([".", ...SITE_FILES].map((name) => new Request(name, { cache: "no-cache" })));
  await self.skipWaiting();
}

async function activate(): Promise<void> {
  const stale = (await caches.keys()).filter((name) => name.startsWith(cachePrefix) && name !== cacheName);
  await Promise.all(stale.map((name) => caches.delete(name)));
  await self.clients.claim();
}

function streamFrom(port: MessagePort): ReadableStream<Uint8Array> {
  const demand = (what: Demand) => port.postMessage(what);
  return new ReadableStream({
    start(controller) {
      port.onmessage = ({ data }: MessageEvent<Supply>) => {
        if (data === "end") controller.close();
        else if (data === "failure") controller.error(new Error("the conversion did not finish"));
        else controller.enqueue(data);
      };
    },
    pull: () => demand("more"),
    cancel() {
      port.onmessage = null;
      demand("cancel");
    },
  });
}

async function respond(request: Request): Promise<Response> {
  const download = downloads.get(request.url);
  downloads.delete(request.url);
  if (!download) return (await caches.match(request, { cacheName, ignoreSearch: true })) ?? fetch(request);
  const headers = {
    "Content-Type": "application/octet-stream",
    "Content-Length": String(download.size),
    "Content-Disposition": `attachment; filename*=UTF-8''${encodeURIComponent(download.name).replaceAll("'", "%27")}`,
  };
  return new Response(streamFrom(download.port), { headers });
}

self.addEventListener("install", (event) => event.waitUntil(install()));
self.addEventListener("activate", (event) => event.waitUntil(activate()));
self.addEventListener("fetch", (event) => event.respondWith(respond(event.request)));
// An empty message only keeps this worker from being stopped as idle.
self.addEventListener("message", ({ data, ports: [port] }) => {
  if (!data || !port) return;
  downloads.set(data.address, { ...data, port });
  port.postMessage("ready" satisfies Demand);
});

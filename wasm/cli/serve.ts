// Serves the built page to this machine only.
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import type { AddressInfo } from "node:net";
import path from "node:path";
import { fail } from "../shared/error.ts";

const defaultPort = 8417;
const host = "127.0.0.1";

const contentTypes: Record<string, string> = {
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript",
  ".css": "text/css",
  ".svg": "image/svg+xml",
  ".webmanifest": "application/manifest+json",
};

/** Returns the page's address. Without a port it takes the usual one, or any if that is in use. */
export async function serve(port: number | undefined): Promise<string> {
  const folder = path.join(import.meta.dirname, "web");
  const files = new Map(fs.readdirSync(folder).map((name) => [`/${name}`, fs.readFileSync(path.join(folder, name))]));
  const server = http.createServer((request, response) => {
    const name = (request.url ?? "").replace(/\?.*/, "").replace(/^\/$/, "/index.html");
    const content = files.get(name);
    const type = contentTypes[path.extname(name)] ?? "application/octet-stream";
    response.writeHead(content ? 200 : 404, { "Content-Type": type, "Cache-Control": "no-cache" }).end(content);
  });
  const listen = async (number: number) => once(server.listen(number, host), "listening");
  await listen(port ?? defaultPort)
    .catch((error: Error) => (port === undefined ? listen(0) : Promise.reject(error)))
    .catch((error: Error) => fail("io", `cannot serve the page: ${error.message}`));
  return `http://${host}:${(server.address() as AddressInfo).port}/`;
}

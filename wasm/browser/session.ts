// One call's worker. Ending it is how a call is cancelled, and how its memory is given back.
import workerSource from "#worker-source";
import { cancellation, TensorferryError, throwIfCancelled, toError } from "../shared/error.ts";
import type { Calls, Reply, Request } from "./protocol.ts";

let compiled: Promise<WebAssembly.Module> | undefined;
let workerAddress: string | undefined;

async function compile(): Promise<WebAssembly.Module> {
  const text = atob((await import("#wasm-gzip-base64")).default);
  const gzipped = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) gzipped[index] = text.charCodeAt(index);
  const wasm = new Blob([gzipped]).stream().pipeThrough(new DecompressionStream("gzip"));
  return WebAssembly.compileStreaming(new Response(wasm, { headers: { "Content-Type": "application/wasm" } }));
}

function compileOnce(): Promise<WebAssembly.Module> {
  compiled ??= compile().catch((error: unknown) => {
    compiled = undefined;
    throw toError(error);
  });
  return compiled;
}

export class Session {
  readonly #worker: Worker;
  readonly #waiting: ((reply: Reply) => void)[] = [];
  readonly #closed = new AbortController();

  private constructor(signal: AbortSignal | undefined) {
    workerAddress ??= URL.createObjectURL(new Blob([workerSource], { type: "text/javascript" }));
    this.#worker = new Worker(workerAddress, { name: "tensorferry" });
    this.#worker.onmessage = ({ data }: MessageEvent<Reply>) => this.#waiting.shift()?.(data);
    this.#worker.onerror = ({ message }) => this.close(toError(message ?? "the page may not start a blob: worker"));
    signal?.addEventListener("abort", () => this.close(cancellation(signal)), { signal: this.#closed.signal });
  }

  static async start(signal?: AbortSignal): Promise<Session> {
    const module = await compileOnce();
    throwIfCancelled(signal);
    const session = new Session(signal);
    await session.closingOnFailure(session.call("start", module));
    return session;
  }

  /** Makes one call in a worker of its own. */
  static async once<Call extends keyof Calls>(
    signal: AbortSignal | undefined,
    call: Call,
    ...args: Parameters<Calls[Call]>
  ) {
    const session = await Session.start(signal);
    return session.call(call, ...args).finally(() => session.close());
  }

  async call<Call extends keyof Calls>(
    call: Call,
    ...args: Parameters<Calls[Call]>
  ): Promise<Awaited<ReturnType<Calls[Call]>>> {
    this.#closed.signal.throwIfAborted();
    this.#worker.postMessage({ call, args } satisfies Request);
    const reply = await new Promise<Reply>((resolve) => this.#waiting.push(resolve));
    if ("failure" in reply) throw new TensorferryError(reply.failure);
    return reply.value as Awaited<ReturnType<Calls[Call]>>;
  }

  async closingOnFailure<Value>(work: Promise<Value>): Promise<Value> {
    try {
      return await work;
    } catch (error) {
      this.close();
      throw toError(error);
    }
  }

  /** Calls under way, and later ones, fail with the reason. */
  close(reason = cancellation()): void {
    this.#worker.terminate();
    this.#closed.abort(reason);
    for (const resolve of this.#waiting.splice(0)) resolve({ failure: reason.failure });
  }
}

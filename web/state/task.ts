import { effect, type ReadonlySignal, signal } from "@preact/signals";

export interface Outcome<Value> {
  /** While busy, the value or error is that of the run before. */
  busy: boolean;
  value?: Value;
  error?: Error;
}

/** Work that waits for another task. It keeps a task busy until a signal starts that again. */
export const notYet = new Promise<never>(() => {});

/**
 * Follows asynchronous work that depends on signals. When a signal that `start` read changes, the work under way is
 * cancelled and starts again. `start` returns nothing while there is nothing to do.
 */
export function task<Value>(
  start: (cancelled: AbortSignal) => Promise<Value> | undefined,
): ReadonlySignal<Outcome<Value>> {
  const outcome = signal<Outcome<Value>>({ busy: false });
  effect(() => {
    const controller = new AbortController();
    const settle = (settled: Partial<Outcome<Value>>) => {
      if (!controller.signal.aborted) outcome.value = { busy: false, ...settled };
    };
    const work = start(controller.signal);
    outcome.value = work ? { ...outcome.peek(), busy: true } : { busy: false };
    work?.then(
      (value) => settle({ value }),
      (error: Error) => settle({ error }),
    );
    return () => controller.abort();
  });
  return outcome;
}

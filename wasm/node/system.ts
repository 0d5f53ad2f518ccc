import { fail } from "../shared/error.ts";

/** Turns a failed system call into a message such as "cannot write x: no space left on device". */
export function failSystemCall(action: string, error: unknown): never {
  if (!(error instanceof Error && "syscall" in error)) throw error;
  fail("io", `cannot ${action}: ${/^\w+: ([^,]+)/.exec(error.message)?.[1] ?? error.message}`, error);
}

export function trying<Result>(action: string, work: () => Result): Result {
  try {
    return work();
  } catch (error) {
    failSystemCall(action, error);
  }
}

import { fail } from "../shared/error.ts";

/** Runs file-system calls, and turns their failure into a message such as "cannot write x: no space left on device". */
export function trying<Result>(action: string, work: () => Result): Result {
  try {
    return work();
  } catch (error) {
    if (!(error instanceof Error && "syscall" in error)) throw error;
    fail("io", `cannot ${action}: ${/^\w+: ([^,]+)/.exec(error.message)?.[1] ?? error.message}`, error);
  }
}

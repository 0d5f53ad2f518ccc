// A call's rounds, on as many workers as the device affords.
import { bytesInMemory, type CrewOptions, finishRounds, type Helper, helpersJob, type Member } from "../shared/crew.ts";
import type { Job, Located } from "../shared/files.ts";
import type { PostedFiles } from "./protocol.ts";
import { Session } from "./session.ts";

/** For the browsers that do not tell. */
const assumedGigabytes = 4;

function hire(job: Job<PostedFiles>, converted: Located<PostedFiles> | undefined): Helper {
  const dismissal = new AbortController();
  const session = Session.start(dismissal.signal);
  return {
    begun: session.then((started) => started.call("begin", helpersJob(job), converted)),
    call: (step, ...args) => session.then((started) => (started as Member).call(step, ...args)),
    close: () => dismissal.abort(),
  };
}

/** Has the session convert the job's model, or verify `converted` against it. */
export async function finishIn(
  session: Session,
  job: Job<PostedFiles>,
  options: CrewOptions,
  converted?: Located<PostedFiles>,
): Promise<void> {
  const machine = () => ({
    cores: navigator.hardwareConcurrency,
    spareBytes: (((navigator as { deviceMemory?: number }).deviceMemory ?? assumedGigabytes) * 2 ** 30) / 2,
    copiedBytes: bytesInMemory(job, converted),
    hire: () => hire(job, converted),
  });
  await finishRounds(await session.call("begin", job, converted), session as Member, machine, options);
}

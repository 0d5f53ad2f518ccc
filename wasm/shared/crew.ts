// Shares the rounds of one call among workers: see src/base/task.h. The leader gives the result. Helpers do the same
// job beside it, and are hired only once the work proves long. One that fails is dropped, and its items are done again.
import type { Core, Round } from "./core.ts";
import { throwIfCancelled } from "./error.ts";
import type { Job, Located } from "./files.ts";
import type { Watchers } from "./result.ts";

export type Steps = Pick<Core, "run" | "giveFindings" | "absorbFindings" | "resume">;

/** A core that has begun the job. It answers in the order of the calls. */
export interface Member {
  call<Step extends keyof Steps>(step: Step, ...args: Parameters<Steps[Step]>): Promise<ReturnType<Steps[Step]>>;
}

export interface Helper extends Member {
  /** Settles when it has reached the first round. */
  begun: Promise<unknown>;
  close(): void;
}

export interface Machine {
  cores: number;
  /** The memory that helpers may take together. */
  spareBytes: number;
  /** The size of the files in memory, of which each helper gets a copy. */
  copiedBytes: number;
  hire(): Helper;
}

export interface CrewOptions extends Watchers {
  workers?: number;
}

/** With less work than this in sight, a helper would hardly start in time. */
const worthHiringSeconds = 0.25;
/** For a worker's own heap and the files that it has read. */
const overheadBytes = 64 << 20;

class Hand<Worker extends Member = Member> {
  readonly worker: Worker;
  /** Those of this round that it was given. */
  items: number[] = [];
  running = 0;
  hasCaughtUp = false;

  constructor(worker: Worker) {
    this.worker = worker;
  }
}

class Crew {
  readonly #leader: Hand;
  readonly #machine: Machine;
  readonly #options: CrewOptions;
  readonly #helpers = new Set<Hand<Helper>>();
  /** The findings of each past round, for a helper that joins late. */
  readonly #journal: Uint8Array[] = [];
  readonly #running = new Set<Promise<void>>();
  #mayHire: boolean;
  #leaderBytes = 0;
  #hasFailed = false;
  #left: number[] = [];

  constructor(leader: Member, machine: Machine, options: CrewOptions) {
    this.#leader = new Hand(leader);
    this.#machine = machine;
    this.#options = options;
    this.#mayHire = (options.workers ?? machine.cores) > 1;
  }

  /** Gives the next round. */
  async finish(round: Round): Promise<Round | undefined> {
    const started = performance.now();
    this.#left = Array.from({ length: round.count }, (_, item) => item);
    while (this.#left.length > 0 && !this.#hasFailed) {
      await this.#runItems(round, started);
      await this.#collectFindings();
    }
    // The leader has kept its failure, and ends with it.
    if (this.#hasFailed) this.close();
    if (this.#helpers.size === 0 && !this.#mayHire) return this.#leader.worker.call("resume");
    const findings = await this.#leader.worker.call("giveFindings");
    if (this.#mayHire) this.#journal.push(findings);
    for (const helper of this.#helpers) this.#orDrop(helper, helper.worker.call("resume", findings));
    return this.#leader.worker.call("resume", findings);
  }

  close(): void {
    this.#mayHire = false;
    for (const helper of this.#helpers) this.#drop(helper);
  }

  async #runItems({ stage, count }: Round, started: number): Promise<void> {
    while (!this.#hasFailed) {
      throwIfCancelled(this.#options.signal);
      const busy = [this.#leader, ...this.#helpers].reduce((sum, hand) => sum + hand.running, 0);
      const done = count - this.#left.length - busy;
      const seconds = (performance.now() - started) / 1000;
      const secondsLeft = done > 0 ? (seconds / done) * (count - done) : undefined;
      this.#options.onProgress?.({ stage, done, total: count, secondsLeft });
      if (done === count) return;
      const isLong = seconds > worthHiringSeconds / 4 && (secondsLeft ?? 0) > worthHiringSeconds;
      if (this.#mayHire && done > 0 && (isLong || this.#options.workers)) await this.#hire();
      this.#deal();
      await Promise.race(this.#running);
    }
  }

  async #hire(): Promise<void> {
    this.#mayHire = false;
    const { cores, spareBytes, copiedBytes } = this.#machine;
    // The first round may hold the weights in 16 bits alone. Later ones add them as floats.
    const affordable = Math.floor(spareBytes / (3 * this.#leaderBytes + copiedBytes + overheadBytes));
    const count = Math.min((this.#options.workers ?? cores) - 1, affordable);
    const arrivals = Array.from({ length: count }, async () => {
      const helper = new Hand(this.#machine.hire());
      this.#helpers.add(helper);
      const pastRounds = this.#journal.map((findings) => helper.worker.call("resume", findings));
      await this.#orDrop(helper, Promise.all([helper.worker.begun, ...pastRounds]));
      helper.hasCaughtUp = true;
    }).map((arrival) => arrival.catch(() => {})); // the host may not start workers at all
    this.#journal.length = 0;
    if (this.#options.workers) await Promise.all(arrivals);
  }

  /** The leader may share a thread with this code. So a helper has its next item waiting, except near the end. */
  #deal(): void {
    const ready = [...this.#helpers].filter((helper) => helper.hasCaughtUp);
    for (const helper of ready) if (helper.running === 0) this.#start(helper, (item) => this.#help(helper, item));
    if (this.#leader.running === 0) this.#start(this.#leader, (item) => this.#lead(item));
    for (const helper of ready) {
      if (helper.running === 1 && this.#left.length > ready.length)
        this.#start(helper, (item) => this.#help(helper, item));
    }
  }

  #start(hand: Hand, run: (item: number) => Promise<void>): void {
    const item = this.#left.shift();
    if (item === undefined) return;
    hand.items.push(item);
    hand.running++;
    const running = run(item).then(() => {
      hand.running--;
      this.#running.delete(running);
    });
    running.catch(() => {}); // it stays among the running ones, and so ends the next race
    this.#running.add(running);
  }

  async #lead(item: number): Promise<void> {
    const { succeeded, heapBytes } = await this.#leader.worker.call("run", item);
    this.#hasFailed = !succeeded;
    this.#leaderBytes = heapBytes;
  }

  async #help(helper: Hand<Helper>, item: number): Promise<void> {
    const outcome = await this.#orDrop(helper, helper.worker.call("run", item));
    if (!outcome?.succeeded) this.#drop(helper);
  }

  async #collectFindings(): Promise<void> {
    const busy = this.#hasFailed ? [] : [...this.#helpers].filter((helper) => helper.items.length > 0);
    const collect = async (helper: Hand<Helper>) => {
      const findings = await this.#orDrop(helper, helper.worker.call("giveFindings"));
      helper.items = [];
      if (findings) await this.#leader.worker.call("absorbFindings", findings);
    };
    await Promise.all(busy.map(collect));
    this.#leader.items = [];
  }

  #orDrop<Value>(helper: Hand<Helper>, answer: Promise<Value>): Promise<Value | undefined> {
    return answer.catch(() => void this.#drop(helper));
  }

  #drop(helper: Hand<Helper>): void {
    if (!this.#helpers.delete(helper)) return;
    helper.worker.close();
    this.#left = [...helper.items, ...this.#left];
  }
}

/** The bytes of a job's files that are in memory. */
export function bytesInMemory(job: Job<unknown>, converted?: Located<unknown>): number {
  const sets = [job.model, converted, ...job.samples.map(([, located]) => located)].map((located) => located?.files);
  const contents = sets.flatMap((files) => (files instanceof Map ? [...files.values()] : []));
  return contents.reduce((sum, content) => sum + (content instanceof Uint8Array ? content.length : 0), 0);
}

/** Only the leader traces. */
export function helpersJob<Files>(job: Job<Files>): Job<Files> {
  return { ...job, settings: { ...job.settings, trace: undefined } };
}

/** Takes the leader from its first round, if it has one, to the end of its call. */
export async function finishRounds(
  first: Round | undefined,
  leader: Member,
  machine: () => Machine,
  options: CrewOptions,
): Promise<void> {
  if (!first) return;
  const crew = new Crew(leader, machine(), options);
  try {
    for (let round: Round | undefined = first; round; ) round = await crew.finish(round);
  } finally {
    crew.close();
  }
}

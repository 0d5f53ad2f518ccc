// The button, its progress, and what came of it.
import { formatBytes, formatDequantized, formatProgress, totalOf } from "../../wasm/shared/format.ts";
import {
  type Converted,
  cancelConversion,
  conversion,
  type Job,
  job,
  obstacle,
  outputName,
  progress,
  resultFiles,
  startConversion,
  wasCancelled,
} from "../state/conversion.ts";
import { spellOption } from "../state/fields.ts";
import { model, pendingChanges } from "../state/files.ts";
import { format, titleOf } from "../state/model.ts";
import { isTrying } from "../state/trial.ts";
import { isRefused, verdict } from "../state/verdicts.ts";
import { QuantizationError, Verify } from "./accuracy.tsx";
import { Facts } from "./common.tsx";
import { ErrorNotice, Message } from "./message.tsx";
import { Ends, OpCounts } from "./summary.tsx";

/** `afterwards` says what is going on once the result is whole. */
export function Running({ afterwards }: { afterwards: string }) {
  const now = progress.value ?? { stage: "converting", done: 0, total: 0 };
  const { stage, done, total } = now;
  const isWhole = stage === "writing" && done === total;
  return (
    <div class="running">
      <progress aria-label="Progress" {...(total > 0 && !isWhole && { value: done, max: total })} />
      <small>{isWhole ? afterwards : formatProgress(now)}</small>
    </div>
  );
}

function Outcome({ converted }: { converted: Converted }) {
  const { name, report, seconds } = converted;
  const changes: [string, string][] = [
    ["Size", `${formatBytes(report.sourceBytes)} → ${formatBytes(report.bytes)}`],
    ["Ops", `${totalOf(report.sourceOps)} → ${totalOf(report.ops)}`],
    ["Transposes", `${report.transposes}`],
  ];
  if (report.oldestRuntime) changes.push(["Runs in", report.oldestRuntime]);
  if (report.opaqueOps > 0) changes.push(["Custom ops", `${report.opaqueOps} carried over unchanged`]);
  return (
    <section class="outcome" aria-label="Result">
      <p class="good">
        <strong>✓ Saved {name}</strong> in {seconds.toFixed(seconds < 10 ? 2 : 0)} s
      </p>
      <Facts facts={changes} />
      {[...report.warnings, ...report.hints].map((warning) => (
        <p key={warning} class="notice">
          <Message text={warning} />
        </p>
      ))}
      {report.registration && <pre>{report.registration.join("\n")}</pre>}
      {report.dequantized.length > 0 && <p class="notice">In floats: {formatDequantized(report.dequantized)}</p>}
      {report.quantization && <QuantizationError {...report.quantization} />}
      <details>
        <summary>Its inputs, outputs and ops</summary>
        <Ends {...report} />
        <OpCounts ops={report.ops} />
      </details>
      {resultFiles.value ? (
        <Verify converted={converted} />
      ) : (
        <p class="muted">A C array or a file of more than 1 GB is not drawn or verified here.</p>
      )}
    </section>
  );
}

/** Why the button is off, or why it saved nothing. */
function Hindrance() {
  const subject = model.value?.entry;
  const error = conversion.value.error ?? (isRefused.value ? verdict.value?.error : undefined);
  if (error) return <ErrorNotice error={error} subject={subject} />;
  if (!isRefused.value) return obstacle.value ? <ErrorNotice error={new Error(obstacle.value)} /> : null;
  return (
    <p class="notice bad">
      <Message
        text={`${subject || "This model"} does not convert to ${titleOf(format.value)}. The reasons are under ${spellOption({ option: "to" })}.`}
      />
    </p>
  );
}

const doubleTapMilliseconds = 400;
let lastPress: { time: number; job?: Job } | undefined;

/** The second half of a double click. Browsers count the clicks of a mouse, but not all count taps. */
function isRepeat({ detail: clicks, timeStamp: time }: MouseEvent): boolean {
  const before = lastPress;
  lastPress = { time, job: job.value };
  return before !== undefined && before.job === job.value && (clicks > 1 || time - before.time < doubleTapMilliseconds);
}

export function Convert() {
  const { busy, value } = conversion.value;
  const isOff = isRefused.value || !job.value || pendingChanges.value > 0;
  // One button both starts and cancels, so that the keyboard's focus stays on it.
  const press = (event: MouseEvent) => {
    if (!isRepeat(event)) (busy ? cancelConversion : startConversion)();
  };
  const startTrying = () => {
    isTrying.value = true;
  };
  return (
    <footer class="convert">
      <div class="news">
        <div role="status">
          {value && <Outcome converted={value} />}
          {wasCancelled.value && <p class="notice">Cancelled. Nothing was saved.</p>}
        </div>
        <Hindrance />
        {busy && <Running afterwards="Saving…" />}
      </div>
      <div class="actions">
        <button type="button" class={busy ? undefined : "primary"} disabled={isOff && !busy} onClick={press}>
          {busy ? "Cancel" : `Convert and save ${outputName.value}`}
        </button>
        <button type="button" disabled={isOff} onClick={startTrying}>
          Try it
        </button>
      </div>
    </footer>
  );
}

// The button, its progress, and what came of it.
import { formatBytes, formatDequantized, totalOf } from "../../wasm/shared/format.ts";
import {
  type Converted,
  cancelConversion,
  conversion,
  outputName,
  progress,
  resultFiles,
  startConversion,
} from "../state/conversion.ts";
import { verdict } from "../state/model.ts";
import { QuantizationError, Verify } from "./accuracy.tsx";
import { Facts } from "./common.tsx";
import { ErrorNotice, Message } from "./message.tsx";
import { Ends, OpCounts } from "./summary.tsx";

function Running() {
  const { stage, done = 0, total = 0 } = progress.value ?? {};
  const text = stage === "writing" ? `${formatBytes(done)} of ${formatBytes(total)}` : "Converting the graph…";
  return (
    <div class="running">
      <progress aria-label="Progress" {...(total > 0 && { value: done, max: total })} />
      <small>{text}</small>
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
  if (report.opaqueOps > 0) changes.push(["Custom ops", `${report.opaqueOps} carried over unchanged`]);
  return (
    <section class="outcome" aria-label="Result">
      <p class="good">
        <strong>✓ Saved {name}</strong> in {seconds.toFixed(seconds < 10 ? 2 : 0)} s
      </p>
      <Facts facts={changes} />
      {report.warnings.map((warning) => (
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

export function Convert() {
  const { busy, value, error } = conversion.value;
  const checked = verdict.value;
  const isRefused = !checked?.busy && (checked?.error !== undefined || checked?.value?.convertible === false);
  // One button for both jobs, so that the keyboard's focus stays on it.
  return (
    <footer class="convert">
      <div role="status">{value && <Outcome converted={value} />}</div>
      {error && <ErrorNotice error={error} />}
      {busy && <Running />}
      <button
        type="button"
        class={busy ? undefined : "primary"}
        disabled={isRefused && !busy}
        onClick={busy ? cancelConversion : startConversion}
      >
        {busy ? "Cancel" : `Convert and save ${outputName.value}`}
      </button>
    </footer>
  );
}

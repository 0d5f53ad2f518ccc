// How far the result's numbers are from the source's.
import { useLayoutEffect, useRef } from "preact/hooks";
import type { QuantizationReport, Verification } from "tensorferry";
import { formatAgreement, formatCount, formatError, formatProgress, formatSamples } from "../../wasm/shared/format.ts";
import { type Converted, toVerify, verification, verificationProgress } from "../state/conversion.ts";
import { revealNamed } from "../state/selection.ts";
import { Group } from "./common.tsx";
import { ErrorNotice, Message } from "./message.tsx";

interface Layer {
  node: string;
  error: number | null;
}

const plot = { width: 340, height: 110, left: 34, top: 6 };
/** The powers of ten that the plot spans. */
const [lowest, highest] = [-8, 0];

function heightOf(error: number | null): number {
  const power = Math.min(Math.max(Math.log10(error ?? Infinity), lowest), highest);
  return plot.top + ((highest - power) / (highest - lowest)) * (plot.height - 2 * plot.top);
}

/** A bar for each layer in the source's order; in a long model, for the worst of each few. */
function ErrorPlot({ layers, tolerance }: { layers: Layer[]; tolerance: number }) {
  const span = Math.ceil(layers.length / 100);
  const bars = Array.from(
    { length: Math.ceil(layers.length / span) },
    (_, bar) => worstFirst(layers.slice(bar * span, (bar + 1) * span))[0],
  );
  const step = (plot.width - plot.left) / bars.length;
  const line = (error: number) => `M${plot.left} ${heightOf(error)}H${plot.width}`;
  return (
    <figure>
      <svg class="plot" viewBox={`0 0 ${plot.width} ${plot.height}`} role="img" aria-label="Error by layer">
        {[0, -4, -8].map((power) => (
          <g key={power}>
            <path d={line(10 ** power)} />
            <text x={plot.left - 4} y={heightOf(10 ** power)}>
              {power ? `1e${power}` : 1}
            </text>
          </g>
        ))}
        {bars.map(
          (layer, index) =>
            layer && (
              <rect
                key={index}
                class={(layer.error ?? Infinity) > tolerance ? "bad" : "good"}
                x={plot.left + (index + 0.1) * step}
                width={0.8 * step}
                y={heightOf(layer.error) - 1}
                height={heightOf(0) - heightOf(layer.error) + 1}
              >
                <title>
                  {layer.node}: {formatError(layer.error)}
                </title>
              </rect>
            ),
        )}
        <path class="tolerance" d={line(tolerance)} />
      </svg>
      <figcaption>
        <small>Error by layer, from input to output. The dashed line is the tolerance.</small>
      </figcaption>
    </figure>
  );
}

function worstFirst(layers: Layer[]): Layer[] {
  return layers.toSorted((a, b) => (b.error ?? Number.MAX_VALUE) - (a.error ?? Number.MAX_VALUE));
}

function WorstLayers({ summary, layers }: { summary: string; layers: Layer[] }) {
  return (
    <details>
      <summary>{summary}</summary>
      <Group items={worstFirst(layers)}>
        {({ node, error }) => (
          <span class="pair">
            <button type="button" class="link" onClick={() => revealNamed(node)}>
              {node}
            </button>
            <small>{formatError(error)}</small>
          </span>
        )}
      </Group>
    </details>
  );
}

function Verdict({ matches, message, tensors, tolerance }: Verification) {
  const verdict = useRef<HTMLParagraphElement>(null);
  useLayoutEffect(() => {
    verdict.current?.scrollIntoView({ block: "nearest" });
  }, []);
  return (
    <>
      <p ref={verdict} class={matches ? "notice good" : "notice bad"}>
        <Message text={message} />
      </p>
      {tensors.length > 0 && <ErrorPlot layers={tensors} tolerance={tolerance} />}
      {tensors.length > 0 && <WorstLayers summary="Layers by error" layers={tensors} />}
    </>
  );
}

export function QuantizationError(report: QuantizationReport) {
  const { error, outputs, floatNodes, layers } = report;
  const summary = `Quantization error ${formatError(error)}, with ${formatCount(floatNodes.length, "node")} left in float`;
  return (
    <>
      <WorstLayers summary={summary} layers={layers} />
      {outputs.map((output) => (
        <p key={output.name} class="muted">
          {output.name}: {formatAgreement(output)}
        </p>
      ))}
      <p class="muted">{formatSamples(report)}</p>
    </>
  );
}

export function Verify({ converted }: { converted: Converted }) {
  const { busy, value, error } = verification.value;
  const toggle = () => {
    toVerify.value = busy ? undefined : converted;
  };
  if (value && !busy) return <Verdict {...value} />;
  if (error && !busy) return <ErrorNotice error={error} subject={converted.name} />;
  return (
    <button type="button" onClick={toggle}>
      {busy
        ? `${verificationProgress.value ? formatProgress(verificationProgress.value) : "Verifying…"} (cancel)`
        : "Verify it against the source"}
    </button>
  );
}

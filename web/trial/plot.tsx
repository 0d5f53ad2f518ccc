// An output as a line through its values, on one scale for both sides.
import type { TriedOutput } from "tensorferry";
import { formatCount } from "../../wasm/shared/format.ts";
import { formatValue, type Range, rangeOf, shareOf } from "./numbers.ts";
import { SideBySide } from "./side-by-side.tsx";

const [width, height] = [400, 160];
const mostListed = 8;

/** Where many values share a column, the line goes through the lowest and the highest. */
function lineThrough(values: Float32Array, range: Range): string {
  const span = Math.ceil(values.length / width);
  const points: string[] = [];
  for (let start = 0; start < values.length; start += span)
    for (const value of rangeOf(values.subarray(start, start + span)))
      points.push(
        `${((width * start) / (values.length - 1)).toFixed(1)},${(height * (1 - shareOf(value, range))).toFixed(1)}`,
      );
  return points.join(" ");
}

function captionOf({ source, result }: TriedOutput, [low, high]: Range): string {
  const extent = `${formatCount(source.values.length, "value")}, from ${formatValue(low)} to ${formatValue(high)}.`;
  if (`${source.shape}` !== `${result.shape}`)
    return `${extent} The result has the shape [${result.shape.join(", ")}].`;
  const differenceAt = (value: number, index: number) =>
    Object.is(value, result.values[index]) ? 0 : Math.abs(value - (result.values[index] ?? 0));
  const largest = source.values.reduce((most, value, index) => Math.max(most, differenceAt(value, index)), 0);
  if (Number.isNaN(largest)) return `${extent} Some are NaN on one side only.`;
  return `${extent} The largest difference is ${formatValue(largest)}.`;
}

export function Plot({ output }: { output: TriedOutput }) {
  const range = rangeOf(output.source.values, output.result.values);
  return (
    <>
      <SideBySide>
        {(side) =>
          output[side].values.length <= mostListed ? (
            <pre>{Array.from(output[side].values, formatValue).join(", ") || "(empty)"}</pre>
          ) : (
            <svg
              class="line"
              viewBox={`-2 -2 ${width + 4} ${height + 4}`}
              role="img"
              aria-label={`${output.name} as a plot`}
            >
              <polyline points={lineThrough(output[side].values, range)} />
            </svg>
          )
        }
      </SideBySide>
      <small>{captionOf(output, range)}</small>
    </>
  );
}

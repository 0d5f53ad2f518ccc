// What a constant holds: its numbers, or the first of them and a histogram.
import type { Distribution, GraphValue } from "tensorferry";
import { formatNumber } from "../../wasm/shared/format.ts";
import { Facts } from "../panels/common.tsx";
import { ErrorNotice } from "../panels/message.tsx";
import { contents } from "../state/contents.ts";

/** Seven digits are what a float32 holds. */
export function formatElement(number: number | string): string {
  return formatNumber(number, 7);
}

export function formatElements({ elements = [], shape, type }: GraphValue): string {
  const words = elements.map((each) => (type === "bool" ? String(each !== 0) : formatElement(each)));
  const count = shape?.reduce((product: number, size) => product * Number(size), 1) ?? 0;
  return shape?.length === 0 && words.length === 1
    ? `${words[0]}`
    : `[${words.join(", ")}${count > words.length ? ", …" : ""}]`;
}

function Histogram({ min, max, histogram, binWidth }: Distribution) {
  const [width, height] = [272, 72];
  const [step, tallest] = [width / histogram.length, Math.max(...histogram)];
  return (
    <figure class="histogram">
      <svg
        viewBox={`0 0 ${width} ${height}`}
        preserveAspectRatio="none"
        role="img"
        aria-label="Histogram of the values"
      >
        {histogram.map((count, bin) => {
          // A lone outlier decides a quantization's range, so it must not vanish.
          const bar = count > 0 ? Math.max((count / tallest) * height, 1.5) : 0;
          return (
            <rect key={bin} x={bin * step} y={height - bar} width={step - 1} height={bar}>
              <title>{`${count} from ${formatNumber(min + bin * binWidth, 4)}`}</title>
            </rect>
          );
        })}
      </svg>
      <figcaption class="pair">
        <small>{formatNumber(min, 4)}</small>
        <small>{formatNumber(max, 4)}</small>
      </figcaption>
    </figure>
  );
}

function Summary({ distribution }: { distribution: Distribution }) {
  const facts: [string, string][] = [["mean", formatNumber(distribution.mean, 4)]];
  if (distribution.nonFinite > 0) facts.push(["not finite", String(distribution.nonFinite)]);
  return (
    <>
      {distribution.max > distribution.min && <Histogram {...distribution} />}
      <Facts facts={facts} />
    </>
  );
}

export function Contents({ value }: { value: GraphValue }) {
  const { busy, error, value: read } = contents.value;
  const shown = value.elements ? value : busy ? undefined : read;
  return (
    <div class="group">
      <h3>Values</h3>
      {shown?.distribution && <Summary distribution={shown.distribution} />}
      {shown && <pre class="elements">{formatElements(shown)}</pre>}
      {!shown && (error && !busy ? <ErrorNotice error={error} /> : <p class="muted">Reading…</p>)}
    </div>
  );
}

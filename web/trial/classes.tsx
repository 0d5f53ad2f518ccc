// An output as the scores of classes.
import type { Numbers, TriedOutput } from "tensorferry";
import { formatCount } from "../../wasm/shared/format.ts";
import { givenLabels, labelsFor } from "../state/trial.ts";
import { firstOf, formatValue, type Range, rangeOf, shareOf } from "./numbers.ts";
import { SideBySide } from "./side-by-side.tsx";

const mostShown = 5;

/** The scores, if the output has one axis that could count classes. */
export function scoresOf(numbers: Numbers): Float32Array | undefined {
  const { shape, values } = firstOf(numbers, 1);
  return shape.filter((size) => size !== 1).length === 1 && values.length > 1 ? values : undefined;
}

export function areProbabilities(scores: Float32Array): boolean {
  const sum = scores.reduce((total, score) => total + score, 0);
  return scores.every((score) => score >= 0) && Math.abs(sum - 1) < 0.1;
}

/** Of equal scores the first wins, as in an app's argmax. */
function bestOf(scores: Float32Array): number[] {
  const scoreAt = (index: number) => (Number.isNaN(scores[index]) ? -Infinity : (scores[index] ?? 0));
  return [...scores.keys()].sort((a, b) => scoreAt(b) - scoreAt(a) || a - b).slice(0, mostShown);
}

function agreement(source: number[], result: number[]): string {
  const shared = source.filter((index) => result.includes(index)).length;
  const top = source[0] === result[0] ? "✓ The same top class" : "✕ Another top class";
  return `${top}, and ${shared} of the top ${source.length} in common`;
}

export function Classes({ output }: { output: TriedOutput }) {
  const none = new Float32Array();
  const scores = { source: scoresOf(output.source) ?? none, result: scoresOf(output.result) ?? none };
  const best = { source: bestOf(scores.source), result: bestOf(scores.result) };
  const [labels, given] = [labelsFor(scores.source.length), givenLabels.value.value];
  const isShare = areProbabilities(scores.source);
  const range: Range = isShare ? [0, 1] : rangeOf(scores.source, scores.result);
  const format = (score: number) => (isShare ? `${(100 * score).toFixed(1)}%` : formatValue(score));
  return (
    <>
      <p class={best.source[0] === best.result[0] ? "good" : "bad"}>{agreement(best.source, best.result)}</p>
      <SideBySide>
        {(side) => (
          <ol class="classes">
            {best[side].map((index) => (
              <li key={index}>
                <span class="name">{labels?.[index] ?? `class ${index}`}</span>
                <small>{format(scores[side][index] ?? 0)}</small>
                <span class="bar" style={{ width: `${100 * shareOf(scores[side][index] ?? 0, range)}%` }} />
              </li>
            ))}
          </ol>
        )}
      </SideBySide>
      {given && given !== labels && (
        <small>
          The labels have {formatCount(given.length, "line")}, and this output has {scores.source.length} classes.
        </small>
      )}
    </>
  );
}

// A progress bar on standard error, if that is a terminal.
import { formatBytes, formatProgress } from "../shared/format.ts";
import type { Progress } from "../shared/types.ts";

const cells = 30;
const clearLine = "\r\x1b[K";

function lineFor(progress: Progress): string {
  const { stage, done, total } = progress;
  if (stage === "converting") return formatProgress(progress);
  const percent = Math.floor((100 * done) / total);
  const words = stage === "writing" ? `${percent}% of ${formatBytes(total)}` : formatProgress(progress);
  return `${"█".repeat((cells * percent) / 100).padEnd(cells, "░")} ${words}`;
}

export function progressBar(): { update(progress: Progress): void; clear(): void } {
  const isTerminal = process.stderr.isTTY;
  const draw = (text: string) => isTerminal && process.stderr.write(clearLine + text);
  let drawn = "";
  return {
    update(progress) {
      const line = isTerminal ? lineFor(progress) : "";
      if (line !== drawn) draw(line);
      drawn = line;
    },
    clear: () => void draw(""),
  };
}

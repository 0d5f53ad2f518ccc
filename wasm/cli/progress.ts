// A progress bar on standard error, if that is a terminal.
import { formatBytes } from "../shared/format.ts";
import type { Progress } from "../shared/types.ts";

const cells = 30;
const clearLine = "\r\x1b[K";

export function progressBar(): { update(progress: Progress): void; clear(): void } {
  const isTerminal = process.stderr.isTTY;
  const draw = (text: string) => isTerminal && process.stderr.write(clearLine + text);
  let drawnPercent = -1;
  return {
    update({ stage, done, total }) {
      if (stage === "converting") return void draw("Converting the graph…");
      const percent = Math.floor((100 * done) / total);
      if (percent === drawnPercent) return;
      drawnPercent = percent;
      draw(`${"█".repeat((cells * percent) / 100).padEnd(cells, "░")} ${percent}% of ${formatBytes(total)}`);
    },
    clear: () => void draw(""),
  };
}

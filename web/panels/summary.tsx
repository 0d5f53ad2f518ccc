// The open model at a glance.
import type { Inspection, Tensor } from "tensorferry";
import {
  commonestFirst,
  formatBytes,
  formatCount,
  formatType,
  totalOf,
  withCacheFolded,
} from "../../wasm/shared/format.ts";
import { model } from "../state/files.ts";
import { titleOf } from "../state/model.ts";
import { Facts, Group } from "./common.tsx";

export function Ends(all: { inputs: Tensor[]; outputs: Tensor[] }) {
  const { inputs, outputs, cache } = withCacheFolded(all);
  const describe = (tensor: Tensor) => (
    <span class="pair">
      <span class="name">{tensor.name}</span>
      <small>{formatType(tensor)}</small>
    </span>
  );
  return (
    <>
      <Group title="Inputs" items={inputs}>
        {describe}
      </Group>
      <Group title="Outputs" items={outputs}>
        {describe}
      </Group>
      <Group title="Cache" items={cache ? [cache] : []}>
        {(line) => <small>{line}</small>}
      </Group>
    </>
  );
}

export function OpCounts({ ops }: { ops: Record<string, number> }) {
  return (
    <details>
      <summary>
        {formatCount(totalOf(ops), "op")} of {formatCount(Object.keys(ops).length, "kind")}
      </summary>
      <Facts facts={commonestFirst(ops)} />
    </details>
  );
}

export function Summary({ inspection }: { inspection: Inspection }) {
  const { format, bytes, ops, metadata } = inspection;
  return (
    <section aria-label="Model">
      <h2 class="name">{model.value?.entry || model.value?.stem}</h2>
      <p class="muted">
        {titleOf(format)}, {formatBytes(bytes)}
      </p>
      <Ends {...inspection} />
      <OpCounts ops={ops} />
      {metadata.length > 0 && (
        <details>
          <summary>Metadata</summary>
          <Facts facts={metadata.map(({ key, text, bytes }) => [key, text?.slice(0, 400) ?? formatBytes(bytes)])} />
        </details>
      )}
    </section>
  );
}

// The selected node or tensor. Its links walk the graph, which is also how a keyboard or a screen reader gets about.
import type { Graph, GraphNode, GraphValue } from "tensorferry";
import { formatType } from "../../wasm/shared/format.ts";
import { Facts, Group } from "../panels/common.tsx";
import { Message } from "../panels/message.tsx";
import { fields } from "../state/fields.ts";
import { options, setOptions } from "../state/model.ts";
import { quantization, setQuantization } from "../state/output.ts";
import {
  counterparts,
  inspectionOf,
  nodeAt,
  openGraph,
  type Place,
  reveal,
  select,
  selection,
} from "../state/selection.ts";
import { verdict } from "../state/verdicts.ts";

function NodeLinks({ title, places }: { title: string; places: Place[] }) {
  return (
    <Group title={title} items={places}>
      {(place) => (
        <button type="button" class="link" onClick={() => reveal(place)}>
          {nodeAt(place)?.op} <span class="muted">{nodeAt(place)?.name}</span>
        </button>
      )}
    </Group>
  );
}

function ValueLinks({
  title,
  place,
  graph,
  values,
}: {
  title: string;
  place: Place;
  graph: Graph;
  values: (number | null)[];
}) {
  return (
    <Group title={title} items={values}>
      {(index) => {
        const value = graph.values[index ?? -1];
        if (index === null || !value) return <span class="muted">(none)</span>;
        return (
          <>
            <button type="button" class="link" onClick={() => select({ ...place, kind: "value", index })}>
              {value.name || "(unnamed)"}
            </button>
            <small>
              {formatType(value)}
              {value.constant && ", constant"}
            </small>
          </>
        );
      }}
    </Group>
  );
}

function Edit({ option, name }: { option: "inputs" | "outputs" | "bypass"; name: string }) {
  const add = () => setOptions({ [option]: [...new Set([...(options.value[option] ?? []), name])] });
  return (
    <button type="button" onClick={add}>
      {fields[option].label}
    </button>
  );
}

function isEditable({ side, graph }: Place): boolean {
  return side === "source" && graph === 0;
}

function NodeDetails({ place, graph, node }: { place: Place; graph: Graph; node: GraphNode }) {
  const problems = place.side === "source" ? (verdict.value?.value?.problems ?? []) : [];
  const keepFloat = () =>
    setQuantization({ keepFloat: [...new Set([...(quantization.value.keepFloat ?? []), node.name])] });
  const open = (body: number) => {
    openGraph[place.side].value = body;
  };
  return (
    <>
      <p class="name">{node.name}</p>
      {problems
        .filter(({ nodes }) => nodes.includes(node.name))
        .map(({ reason }) => (
          <p key={reason} class="notice bad">
            <Message text={reason} />
          </p>
        ))}
      <Facts facts={Object.entries(node.attributes)} />
      <ValueLinks title="Inputs" place={place} graph={graph} values={node.inputs} />
      <ValueLinks title="Outputs" place={place} graph={graph} values={node.outputs} />
      <Group title="Bodies" items={node.subgraphs}>
        {(body) => (
          <button type="button" class="link" onClick={() => open(body)}>
            Open {inspectionOf(place.side)?.graphs[body]?.name || `body ${node.subgraphs.indexOf(body) + 1}`}
          </button>
        )}
      </Group>
      <NodeLinks title={place.side === "source" ? "Became" : "Came from"} places={counterparts.value} />
      {isEditable(place) && node.name && (
        <div class="row">
          <Edit option="bypass" name={node.name} />
          {quantization.value.quantize && (
            <button type="button" onClick={keepFloat}>
              {fields.keepFloat.label}
            </button>
          )}
        </div>
      )}
    </>
  );
}

function ValueDetails({ place, value }: { place: Place; value: GraphValue }) {
  const nodes = (indices: number[]) => indices.map((index): Place => ({ ...place, kind: "node", index }));
  const parameters = Object.entries(value.quantization ?? {}).map(([key, numbers]): [string, string] => {
    const all = [numbers].flat();
    return [key, all.slice(0, 6).join(", ") + (all.length > 6 ? ` and ${all.length - 6} more` : "")];
  });
  return (
    <>
      <p class="name">{value.name}</p>
      <Facts facts={[["type", formatType(value)], ...parameters]} />
      <NodeLinks title="Made by" places={nodes(value.producer === null ? [] : [value.producer])} />
      <NodeLinks title="Used by" places={nodes(value.users)} />
      {isEditable(place) && value.name && !value.constant && (
        <div class="row">
          <Edit option="inputs" name={value.name} />
          <Edit option="outputs" name={value.name} />
        </div>
      )}
    </>
  );
}

export function Details() {
  const place = selection.value;
  const graph = place && inspectionOf(place.side)?.graphs[place.graph];
  if (!place || !graph) return null;
  const node = nodeAt(place);
  const value = node ? undefined : graph.values[place.index];
  return (
    <aside class="details" aria-label="Details">
      <header>
        <h2 aria-live="polite">{node?.op ?? (value?.constant ? "Constant" : "Tensor")}</h2>
        <button type="button" aria-label="Close the details" onClick={() => select(undefined)}>
          ×
        </button>
      </header>
      {node && <NodeDetails place={place} graph={graph} node={node} />}
      {value && <ValueDetails place={place} value={value} />}
    </aside>
  );
}

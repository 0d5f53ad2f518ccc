// The selected node or tensor. Its links walk the graph, which is also how a keyboard or a screen reader gets about.
import type { RefObject } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { Graph, GraphNode, GraphValue } from "tensorferry";
import { formatSome, formatType } from "../../wasm/shared/format.ts";
import { Facts, Group } from "../panels/common.tsx";
import { Message } from "../panels/message.tsx";
import { fields } from "../state/fields.ts";
import { options, setOptions } from "../state/model.ts";
import { quantization, setQuantization } from "../state/output.ts";
import {
  counterparts,
  findNodes,
  graphAt,
  inspectionOf,
  isRefused,
  nodeAt,
  nodesWithin,
  openBody,
  type Place,
  reportedNamesOf,
  reveal,
  select,
  valueAt,
} from "../state/selection.ts";
import { verdict } from "../state/verdicts.ts";
import { Contents, formatElement, formatElements } from "./contents.tsx";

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
            <button type="button" class="link" onClick={() => reveal({ ...place, kind: "value", index })}>
              {value.name || "(unnamed)"}
            </button>
            <small>
              {formatType(value)}
              {value.constant && (value.elements ? ` = ${formatElements(value)}` : ", constant")}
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

/** Why a node has no counterpart. */
function fateOf({ side }: Place, node: GraphNode): string | undefined {
  if (node.unused) return "Left out: no output depends on it.";
  if (!inspectionOf("result") || counterparts.value.length > 0) return undefined;
  if (node.structural) return "It only serves a variable or a call, which each format spells in its own way.";
  if (side === "result") return "Added by the converter: no node of the source stands behind it.";
  return "Optimized away: it was folded into constants, shapes or its neighbours, or the result is the same without it.";
}

function refusedWithin({ side }: Place, node: GraphNode): Place[] {
  const refused = new Set(side === "source" ? nodesWithin(node).filter(isRefused) : []);
  return refused.size > 0 ? findNodes(side, (other) => refused.has(other)) : [];
}

function NodeDetails({ place, graph, node }: { place: Place; graph: Graph; node: GraphNode }) {
  const problems = place.side === "source" ? (verdict.value?.value?.problems ?? []) : [];
  const keepFloat = () =>
    setQuantization({ keepFloat: [...new Set([...(quantization.value.keepFloat ?? []), node.name])] });
  const fate = fateOf(place, node);
  return (
    <>
      <p class="name">{node.name}</p>
      {problems
        .filter(({ nodes }) => reportedNamesOf(node).some((name) => nodes.includes(name)))
        .map(({ reason }) => (
          <p key={reason} class="notice bad">
            <Message text={reason} />
          </p>
        ))}
      {fate && <p class="notice">{fate}</p>}
      <NodeLinks title="These nodes inside it do not convert" places={refusedWithin(place, node)} />
      <NodeLinks title={place.side === "source" ? "Became" : "Came from"} places={counterparts.value} />
      <Facts facts={Object.entries(node.attributes)} />
      <ValueLinks title="Inputs" place={place} graph={graph} values={node.inputs} />
      <ValueLinks title="Outputs" place={place} graph={graph} values={node.outputs} />
      <Group title="Bodies" items={node.subgraphs}>
        {(body) => (
          <button type="button" class="link" onClick={() => openBody(place, body)}>
            Open {inspectionOf(place.side)?.graphs[body]?.name || `body ${node.subgraphs.indexOf(body) + 1}`}
          </button>
        )}
      </Group>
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
    return [key, formatSome([numbers].flat().map(formatElement), 6)];
  });
  return (
    <>
      <p class="name">{value.name}</p>
      <Facts facts={[["type", formatType(value)], ...parameters]} />
      {value.constant && <Contents value={value} />}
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

/** Gives the focus back on closing, and keeps it in the details when the link that had it is replaced. */
function useFocusKeeping(panel: RefObject<HTMLElement | null>): void {
  const hadFocus = panel.current?.contains(document.activeElement);
  const opener = useRef<Element | null>(null);
  if (!hadFocus && document.activeElement !== document.body) opener.current = document.activeElement;
  useLayoutEffect(() => {
    if (hadFocus && !panel.current?.contains(document.activeElement)) panel.current?.focus();
  });
  useLayoutEffect(() => {
    const element = panel.current;
    return () => {
      if (document.activeElement !== document.body && !element?.contains(document.activeElement)) return;
      const openGraph = document.querySelector(".pane.front .canvas:not([inert]) svg");
      for (const candidate of [openGraph, opener.current])
        (candidate as HTMLElement | null)?.focus({ preventScroll: true });
    };
  }, [panel]);
}

export function Details({ place }: { place: Place }) {
  const panel = useRef<HTMLElement>(null);
  useFocusKeeping(panel);
  const [graph, node, value] = [graphAt(place), nodeAt(place), valueAt(place)];
  const key = Object.values(place).join();
  useLayoutEffect(() => panel.current?.scrollTo(0, 0), [key]);
  return (
    <aside ref={panel} class="details" aria-label="Details" tabindex={-1}>
      <header>
        <h2 aria-live="polite">{node?.op ?? (value?.constant ? "Constant" : "Tensor")}</h2>
        <button type="button" aria-label="Close the details" onClick={() => select(undefined)}>
          ×
        </button>
      </header>
      {graph && node && <NodeDetails key={key} place={place} graph={graph} node={node} />}
      {value && <ValueDetails key={key} place={place} value={value} />}
    </aside>
  );
}

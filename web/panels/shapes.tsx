// The fields that set the shapes of the inputs.
import type { Tensor } from "tensorferry";
import { formatShape } from "../../wasm/shared/format.ts";
import { fields } from "../state/fields.ts";
import { options, setEntry, sharedAxes } from "../state/model.ts";
import * as notations from "../state/notations.ts";
import { Group } from "./common.tsx";
import { TypedInput } from "./fields.tsx";

function chosenShape(name: string) {
  return new Map(Object.entries(options.value.inputShapes ?? {})).get(name);
}

function RankedShape({ name, shape }: { name: string; shape: NonNullable<Tensor["shape"]> }) {
  const declared = shape.map((size) => (typeof size === "number" ? size : null));
  const chosen = chosenShape(name) ?? declared;
  const setAxis = (axis: number, size: number | null) => {
    const next = chosen.map((before, index) => (index === axis ? size : before));
    setEntry("inputShapes", name, next.some((now, index) => now !== declared[index]) && next);
  };
  return shape.map((size, axis) =>
    typeof size === "number" ? (
      <span key={axis}>{chosen[axis] ?? "?"}</span>
    ) : (
      <TypedInput
        notation={notations.size}
        key={axis}
        label={`${name}, axis ${axis}`}
        hint={size ?? "any"}
        value={chosen[axis] ?? undefined}
        onChange={(to) => setAxis(axis, to ?? null)}
      />
    ),
  );
}

function WholeShape({ name, shape }: Pick<Tensor, "name" | "shape">) {
  return (
    <TypedInput
      label={`Shape of ${name}`}
      notation={notations.shape}
      hint={shape ? formatShape(shape) : "any shape"}
      value={chosenShape(name)}
      onChange={(sizes) => setEntry("inputShapes", name, sizes)}
    />
  );
}

export function DynamicAxes({ inputs }: { inputs: Tensor[] }) {
  const dynamic = inputs.filter(({ shape }) => !shape?.every((size) => typeof size === "number"));
  return (
    <Group title={`${fields.inputShapes.label} (leave empty to keep them so)`} items={dynamic}>
      {({ name, shape }) => (
        <div key={name} class="field">
          <span class="name">{name}</span>
          <span class="axes">
            {shape ? <RankedShape name={name} shape={shape} /> : <WholeShape name={name} shape={shape} />}
          </span>
        </div>
      )}
    </Group>
  );
}

/** A file may declare a size that its model does not depend on, as many do for the batch. */
export function FixedShapes({ inputs }: { inputs: Tensor[] }) {
  const fixed = inputs.filter(({ shape }) => shape?.some((size) => typeof size === "number"));
  return (
    <Group title="Change an input's shape (? leaves an axis dynamic)" items={fixed}>
      {({ name, shape }) => (
        <div key={name} class="field">
          <span class="name">{name}</span>
          <WholeShape name={name} shape={shape} />
        </div>
      )}
    </Group>
  );
}

export function SharedAxes() {
  const sizes = new Map(Object.entries(options.value.dims ?? {}));
  return (
    <Group title="Or fix an axis in all inputs" items={sharedAxes.value}>
      {(axis) => (
        <div key={axis} class="field">
          <span class="name">{axis}</span>
          <TypedInput
            label={`Every ${axis}`}
            notation={notations.size}
            hint="any"
            value={sizes.get(axis)}
            onChange={(size) => setEntry("dims", axis, size)}
          />
        </div>
      )}
    </Group>
  );
}

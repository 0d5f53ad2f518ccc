// The controls of the option forms.
import type { ComponentChildren } from "preact";
import { useEffect, useId, useState } from "preact/hooks";
import { setComplaint } from "../state/complaints.ts";
import { type Choices, fieldOf, fields, type Option } from "../state/fields.ts";
import type { Notation } from "../state/notations.ts";
import { Group } from "./common.tsx";

/** A field has a label of its own, or that of an option. Messages that name the option lead to it. */
type Labelled = { label: string; option?: never } | { option: Option; label?: never };

export function Field({ label, option, children }: Labelled & { children: ComponentChildren }) {
  return (
    // biome-ignore lint/a11y/noLabelWithoutControl: the control is the child
    <label class="field" data-option={option}>
      <span>{option ? fields[option].label : label}</span>
      {children}
    </label>
  );
}

export function Switch({ isOn, onChange, ...labelled }: Labelled & { isOn?: boolean; onChange(isOn: boolean): void }) {
  return (
    <Field {...labelled}>
      <input
        type="checkbox"
        checked={isOn ?? false}
        onChange={({ currentTarget }) => onChange(currentTarget.checked)}
      />
    </Field>
  );
}

interface ChoiceProps {
  value: unknown;
  /** For an option whose values depend on the model or the format. */
  choices?: Choices;
  onChange(value: never): void;
}

export function Choice({ value, choices, onChange, ...labelled }: Labelled & ChoiceProps) {
  return (
    <Field {...labelled}>
      <select value={String(value ?? "")} onChange={({ currentTarget }) => onChange(currentTarget.value as never)}>
        {Object.entries(choices ?? fieldOf(labelled.option ?? "")?.choices ?? {}).map(([choice, text]) => (
          <option key={choice} value={choice}>
            {text}
          </option>
        ))}
      </select>
    </Field>
  );
}

interface TypedProps<Value> {
  notation: Notation<Value>;
  value: Value | undefined;
  /** What an empty field means. */
  hint: string;
  onChange(value: Value | undefined): void;
}

/** Text stays as it was typed until the value changes by other means. Text that means nothing is a complaint. */
function useTyped<Value>(label: string, { notation, value, hint, onChange }: TypedProps<Value>) {
  const printed = (some: Value | undefined) => (some === undefined ? "" : notation.print(some));
  const [typed, setTyped] = useState<{ text: string; meaning: string; complaint?: string }>();
  const { text = printed(value), complaint } = typed?.meaning === printed(value) ? typed : {};
  useEffect(() => {
    setComplaint(label, complaint);
    return () => setComplaint(label, undefined);
  }, [label, complaint]);
  const onInput = ({ currentTarget: { value: text } }: { currentTarget: HTMLInputElement }) => {
    try {
      const parsed = text.trim() ? notation.parse(text.trim()) : undefined;
      setTyped({ text, meaning: printed(parsed) });
      onChange(parsed);
    } catch (error) {
      if (!(error instanceof SyntaxError)) throw error;
      setTyped({ text, meaning: printed(value), complaint: error.message });
      setComplaint(label, error.message);
    }
  };
  const attributes = {
    type: "text",
    value: text,
    placeholder: hint,
    "aria-invalid": complaint !== undefined,
    onInput,
  } as const;
  return { attributes, complaint };
}

export function TypedInput<Value>({ label, ...props }: TypedProps<Value> & { label: string }) {
  const { attributes, complaint } = useTyped(label, props);
  return <input {...attributes} aria-label={label} title={complaint} />;
}

export function TypedField<Value>({ option, ...props }: TypedProps<Value> & { option: Option }) {
  const { attributes, complaint } = useTyped(fields[option].label, props);
  const id = useId();
  return (
    <>
      <Field option={option}>
        <input {...attributes} aria-describedby={id} />
      </Field>
      <small id={id} class="bad complaint">
        {complaint && `It ${complaint}.`}
      </small>
    </>
  );
}

/** Names that were picked in the graph, each of which can be taken back. */
export function Picked({
  title,
  names = [],
  onChange,
}: {
  title: string;
  names?: readonly string[];
  onChange(names: string[]): void;
}) {
  return (
    <Group title={title} items={names}>
      {(name) => (
        <span class="pair">
          <span class="name">{name}</span>
          <button
            type="button"
            class="link"
            aria-label={`Undo: ${title} ${name}`}
            onClick={() => onChange(names.filter((other) => other !== name))}
          >
            Undo
          </button>
        </span>
      )}
    </Group>
  );
}

// Small parts that the panels share.
import { type ComponentChildren, Fragment } from "preact";
import { useRef, useState } from "preact/hooks";
import { type Files, pickedFiles } from "../files/intake.ts";

const shownAtFirst = 12;

/** A titled list, or nothing if it is empty. A long one is cut short until asked for. */
export function Group<Item>({
  title,
  items,
  children,
}: {
  title?: string;
  items: readonly Item[];
  children(item: Item): ComponentChildren;
}) {
  const [isWhole, setWhole] = useState(false);
  if (items.length === 0) return null;
  const shown = isWhole ? items : items.slice(0, shownAtFirst);
  return (
    <div class="group">
      {title && <h3>{title}</h3>}
      <ul>
        {shown.map((item, index) => (
          <li key={index}>{children(item)}</li>
        ))}
      </ul>
      {shown.length < items.length && (
        <button type="button" class="link" onClick={() => setWhole(true)}>
          Show all {items.length}
        </button>
      )}
    </div>
  );
}

export function Facts({ facts }: { facts: [string, ComponentChildren][] }) {
  return (
    <dl>
      {facts.map(([term, value]) => (
        <Fragment key={term}>
          <dt>{term}</dt>
          <dd>{value}</dd>
        </Fragment>
      ))}
    </dl>
  );
}

interface PickerProps {
  label: string;
  folder?: boolean;
  look?: "primary" | "link";
  onPick(files: Files): void;
}

export function FilePicker({ label, folder, look, onPick }: PickerProps) {
  const input = useRef<HTMLInputElement>(null);
  const pick = ({ currentTarget }: { currentTarget: HTMLInputElement }) => {
    if (currentTarget.files?.length) onPick(pickedFiles(currentTarget.files));
    currentTarget.value = "";
  };
  return (
    <>
      <button type="button" class={look} onClick={() => input.current?.click()}>
        {label}
      </button>
      <input ref={input} type="file" multiple hidden onChange={pick} {...(folder && { webkitdirectory: true })} />
    </>
  );
}

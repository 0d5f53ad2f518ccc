// What is wrong with the text in the form. Nothing is converted while a field says one thing and means another.
import { signal } from "@preact/signals";

/** By the label of the field. */
export const complaints = signal<ReadonlyMap<string, string>>(new Map());

export function setComplaint(label: string, complaint: string | undefined): void {
  const before = complaints.peek();
  if (before.get(label) === complaint) return;
  const others = [...before].filter(([other]) => other !== label);
  complaints.value = new Map(complaint === undefined ? others : [...others, [label, complaint]]);
}

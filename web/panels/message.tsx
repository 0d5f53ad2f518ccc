// A message of the converter. Each option in it is named as the form names it, and leads to its field.
import { TensorferryError, type WayOut } from "tensorferry";
import { describeWayOut, fieldOf, partsOf } from "../state/fields.ts";
import { source } from "../state/model.ts";

function goToField(option: string): void {
  const field = document.querySelector<HTMLElement>(`[data-option~="${option}"]`);
  if (!field) return;
  field.closest("details")?.setAttribute("open", "");
  field.closest("[hidden]")?.removeAttribute("hidden");
  field.scrollIntoView({ block: "center" });
  (field.querySelector<HTMLElement>("input:not([hidden]), select, button") ?? field).focus();
}

function Mention({ wayOut }: { wayOut: WayOut }) {
  if (!source.value || !fieldOf(wayOut.option)) return <>{describeWayOut(wayOut)}</>;
  return (
    <button type="button" class="link mention" onClick={() => goToField(wayOut.option)}>
      {describeWayOut(wayOut)}
    </button>
  );
}

export function Message({ text }: { text: string }) {
  return (
    <>{partsOf(text).map((part, index) => (typeof part === "string" ? part : <Mention key={index} wayOut={part} />))}</>
  );
}

export function ErrorNotice({ error }: { error: Error }) {
  const isBug = error instanceof TensorferryError && error.code === "internal";
  return (
    <p class="notice bad" role="alert">
      {isBug && "This is a bug in tensorferry: "}
      <Message text={error.message} />
    </p>
  );
}

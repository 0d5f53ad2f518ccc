// A message of the converter. Each option in it is named as the form names it, and leads to its field.
import { TensorferryError, type WayOut } from "tensorferry";
import { describeWayOut, fieldOf, partsOf } from "../state/fields.ts";
import { source } from "../state/model.ts";

function goToField(option: string): void {
  const field = document.querySelector<HTMLElement>(`[data-option~="${option}"]`);
  if (!field) return;
  document.querySelector("dialog")?.close();
  field.closest("details")?.setAttribute("open", "");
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

/** The converter's messages start in lower case. One that starts with a file's name keeps that as it is. */
function asSentence(text: string): string {
  return text.replace(/^[a-z](?=[a-z]* )/, (letter) => letter.toUpperCase());
}

export function Message({ text }: { text: string }) {
  return (
    <>
      {partsOf(asSentence(text)).map((part, index) =>
        typeof part === "string" ? part : <Mention key={index} wayOut={part} />,
      )}
    </>
  );
}

/** `subject` is the file that the error is about. */
export function ErrorNotice({ error, subject }: { error: Error; subject?: string }) {
  const isBug = error instanceof TensorferryError && error.code === "internal";
  return (
    <p class="notice bad" role="alert">
      {isBug && "This is a bug in tensorferry. "}
      <Message text={subject && !error.message.includes(subject) ? `${subject}: ${error.message}` : error.message} />
    </p>
  );
}

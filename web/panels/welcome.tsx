// What shows until a model is open: the drop zone, and why a file could not be opened.
import type { FormatOps } from "tensorferry";
import example from "../../examples/classifier.onnx";
import { downloadBlob } from "../files/download.ts";
import { pickedFiles } from "../files/intake.ts";
import { addFiles, pendingChanges } from "../state/files.ts";
import { formats, loading, original, writtenFormats } from "../state/model.ts";
import { FilePicker } from "./common.tsx";
import { FileList } from "./files.tsx";
import { ErrorNotice } from "./message.tsx";

const singleFile = "tensorferry.html";

/** Chromium fetches a download past the service worker, so the copy that this keeps is handed over instead. */
async function saveSingleFile(event: Event): Promise<void> {
  if (!navigator.serviceWorker?.controller) return;
  event.preventDefault();
  const kept = await caches.match(singleFile);
  if (kept) downloadBlob(singleFile, await kept.blob());
  else Object.assign(document.createElement("a"), { href: singleFile, download: singleFile }).click();
}

function Status() {
  const error = loading.value.error ?? original.value.error;
  if (pendingChanges.value === 0 && !original.value.busy) return error ? <ErrorNotice error={error} /> : null;
  return (
    <p class="notice" role="status">
      Reading…
    </p>
  );
}

function titlesOf(some: FormatOps[]): string {
  return some.map(({ title }) => title).join(", ");
}

export function Welcome() {
  const openExample = () => addFiles(pickedFiles([new File([example], "classifier.onnx")]));
  return (
    <main class="welcome">
      <div class="drop-zone">
        <h2>Drop a model here</h2>
        <p class="muted">A file, several files, a folder or a zip. It never leaves this device.</p>
        <div class="row">
          <FilePicker label="Choose files" look="primary" onPick={addFiles} />
          <FilePicker label="Choose a folder" folder onPick={addFiles} />
          <button type="button" onClick={openExample}>
            Try the example
          </button>
        </div>
        <Status />
        <FileList />
      </div>
      <dl>
        <dt>From</dt>
        <dd>{titlesOf(formats.value.filter(({ readable }) => readable))}</dd>
        <dt>To</dt>
        <dd>{titlesOf(writtenFormats.value)}</dd>
      </dl>
      {IS_SITE && (
        <p class="muted">
          This page works offline. You can also{" "}
          <a href={singleFile} download onClick={saveSingleFile}>
            keep it as one file
          </a>
          .
        </p>
      )}
    </main>
  );
}

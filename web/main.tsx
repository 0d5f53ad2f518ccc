import { render } from "preact";
import { transferredFiles } from "./files/intake.ts";
import { Graphs } from "./graph/graphs.tsx";
import { Commands } from "./panels/commands.tsx";
import { Convert } from "./panels/convert.tsx";
import { FilePanel } from "./panels/files.tsx";
import { Formats } from "./panels/formats.tsx";
import { Images } from "./panels/images.tsx";
import { Options } from "./panels/options.tsx";
import { Quantization } from "./panels/quantization.tsx";
import { Summary } from "./panels/summary.tsx";
import { Welcome } from "./panels/welcome.tsx";
import { addFiles, removeEverything } from "./state/files.ts";
import { source } from "./state/model.ts";
import { isTrying, offerFiles } from "./state/trial.ts";
import { TrialDialog } from "./trial/dialog.tsx";

function Page() {
  const inspection = source.value;
  return (
    <>
      <header class="masthead">
        <h1>tensorferry</h1>
        <span class="muted">The same model, in another format</span>
        {inspection && (
          <button type="button" onClick={removeEverything}>
            Open another
          </button>
        )}
      </header>
      {inspection ? (
        <main class="workspace">
          <div class="sidebar">
            <div class="settings">
              <FilePanel />
              <Summary inspection={inspection} />
              <Formats />
              <Options />
              <Quantization />
              <Images />
              <Commands />
            </div>
            <Convert />
          </div>
          <Graphs />
          {isTrying.value && <TrialDialog />}
        </main>
      ) : (
        <Welcome />
      )}
    </>
  );
}

function receive(event: Event, transfer: DataTransfer | null): void {
  document.body.classList.remove("dragging");
  if (!transfer?.types.includes("Files")) return;
  event.preventDefault();
  const files = transferredFiles(transfer);
  if (isTrying.value) files.then(offerFiles, () => addFiles(files));
  else addFiles(files);
}

addEventListener("dragover", (event) => {
  if (!event.dataTransfer?.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.add("dragging");
});
addEventListener("dragleave", ({ relatedTarget }) => relatedTarget ?? document.body.classList.remove("dragging"));
addEventListener("drop", (event) => receive(event, event.dataTransfer));
addEventListener("paste", (event) => receive(event, event.clipboardData));

render(<Page />, document.body.appendChild(Object.assign(document.createElement("div"), { id: "page" })));
if (IS_SITE) navigator.serviceWorker?.register("service-worker.js");

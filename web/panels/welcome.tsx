// What shows until a model is open: the drop zone, and why a file could not be opened.
import type { FormatOps } from "tensorferry";
import example from "../../examples/classifier.onnx";
import { pickedFiles } from "../files/intake.ts";
import {
  candidates,
  chooseCandidate,
  formats,
  intakeError,
  missingFile,
  model,
  openFiles,
  original,
  writtenFormats,
} from "../state/model.ts";
import { FilePicker, Group } from "./common.tsx";
import { ErrorNotice } from "./message.tsx";

function Candidates() {
  return (
    <Group title="There are several models here. Which one?" items={candidates.value}>
      {(name) => (
        <button type="button" onClick={() => chooseCandidate(name)}>
          {name}
        </button>
      )}
    </Group>
  );
}

function Status() {
  const error = intakeError.value ?? original.value.error;
  if (original.value.busy)
    return (
      <p class="notice" role="status">
        Reading {model.value?.name}…
      </p>
    );
  if (candidates.value.length > 0) return <Candidates />;
  if (!missingFile.value) return error ? <ErrorNotice error={error} /> : null;
  return (
    <p class="notice" role="alert">
      {model.value?.name} also needs <strong>{missingFile.value}</strong>. Drop or choose that file too.
    </p>
  );
}

function titlesOf(some: FormatOps[]): string {
  return some.map(({ title }) => title).join(", ");
}

export function Welcome() {
  const openExample = () => openFiles(pickedFiles([new File([example], "classifier.onnx")]));
  return (
    <main class="welcome">
      <div class="drop-zone">
        <h2>Drop a model here</h2>
        <p class="muted">A file, several files, a folder or a zip. It never leaves this device.</p>
        <div class="row">
          <FilePicker label="Choose files" primary onPick={openFiles} />
          <FilePicker label="Choose a folder" folder onPick={openFiles} />
          <button type="button" onClick={openExample}>
            Try the example
          </button>
        </div>
        <Status />
      </div>
      <dl>
        <dt>From</dt>
        <dd>{titlesOf(formats.value.filter(({ reads }) => reads.length > 0))}</dd>
        <dt>To</dt>
        <dd>{titlesOf(writtenFormats.value)}</dd>
      </dl>
      {IS_SITE && (
        <p class="muted">
          This page works offline. You can also{" "}
          <a href="tensorferry.html" download>
            keep it as one file
          </a>
          .
        </p>
      )}
    </main>
  );
}

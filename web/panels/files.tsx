// The list of what the user has given, and of what the model still needs.
import type { ComponentChildren } from "preact";
import { formatBytes, formatCount, formatSome } from "../../wasm/shared/format.ts";
import { type Bundle, lackingFrom } from "../files/holdings.ts";
import type { Files } from "../files/intake.ts";
import { baseName, folderOf } from "../files/paths.ts";
import {
  addFiles,
  bytesOf,
  chooseLabels,
  chooseModel,
  holdings,
  pendingChanges,
  removeFiles,
  samples,
} from "../state/files.ts";
import { FilePicker, Group } from "./common.tsx";
import { ErrorNotice } from "./message.tsx";

function FileRow({ path, file, children }: { path: string; file: File; children?: ComponentChildren }) {
  return (
    <span class="file">
      <span class="name">{path}</span>
      {children}
      <small>{formatBytes(file.size)}</small>
      <button type="button" class="link" aria-label={`Remove ${path}`} onClick={() => removeFiles([file])}>
        ×
      </button>
    </span>
  );
}

/** A few files are listed at once, and many behind their count. */
function Role({ title, files, isUnused }: { title: string; files: [string, File][]; isUnused?: boolean }) {
  const isMany = files.length > 3;
  const rows = (
    <Group title={isMany ? undefined : title} items={files}>
      {([path, file]) => (
        <FileRow path={path} file={file}>
          {isUnused && /\.(txt|names)$/i.test(path) && (
            <button type="button" class="link" onClick={() => chooseLabels(file)}>
              Use as labels
            </button>
          )}
        </FileRow>
      )}
    </Group>
  );
  if (!isMany) return rows;
  return (
    <details>
      <summary>
        {title}: {formatCount(files.length, "file")}, {formatBytes(bytesOf(new Map(files)))}
      </summary>
      {rows}
      <button type="button" class="link" onClick={() => removeFiles(files.map(([, file]) => file))}>
        Remove all {files.length}
      </button>
    </details>
  );
}

function Lacking({ bundle }: { bundle: Bundle }) {
  const { entry = "", missing = [] } = bundle.model ?? {};
  const names = lackingFrom(bundle).map((path) => path.replace(folderOf(entry), ""));
  if (names.length === 0) return null;
  return (
    <p class="notice" role="alert">
      {baseName(entry) || "The model"} {missing.length > 0 ? "also needs" : "usually comes with"}{" "}
      <strong>{formatSome(names, 8)}</strong>. Drop or choose {names.length > 1 ? "those files" : "that file"} too.
    </p>
  );
}

function OtherModels({ bundle: { models, model } }: { bundle: Bundle }) {
  // A model may go by its folder, and by a file in that.
  const isOpen = (entry: string) =>
    model &&
    (entry === model.entry || entry === "" || model.files.includes(entry) || `${entry}/` === folderOf(model.entry));
  const others = models.filter((entry) => !isOpen(entry));
  return (
    <Group
      title={model ? "Other models among these files" : "There are several models here. Which one?"}
      items={others}
    >
      {(entry) => (
        <button type="button" class={model && "link"} onClick={() => chooseModel(entry)}>
          {entry}
        </button>
      )}
    </Group>
  );
}

export function FileList() {
  const { bundle, samples, labels, spare, remark, failure } = holdings.value;
  const bundled: Files = bundle?.files ?? new Map();
  // Until one of several is chosen, it is not known which files are used.
  const isPart = ([path]: [string, File]) => bundle?.model?.files.includes(path) ?? true;
  const unused = [...[...bundled].filter((file) => !isPart(file)), ...spare];
  const error = failure ?? bundle?.problem;
  const hasPictures = unused.some(([path]) => /\.(webp|heic|avif|gif|bmp|tiff?)$/i.test(path));
  return (
    <div class="files" aria-busy={pendingChanges.value > 0}>
      {error && <ErrorNotice error={error} />}
      {remark && (
        <p class="notice" role="status">
          {remark}
        </p>
      )}
      {bundle && <Lacking bundle={bundle} />}
      {bundle && <OtherModels bundle={bundle} />}
      <Role title="Model" files={[...bundled].filter(isPart)} />
      <Role title="Samples" files={[...samples]} />
      <Role title="Labels" files={labels ? [[labels.name, labels]] : []} />
      <Role title="Not used" files={unused} isUnused />
      {!bundle && spare.size > 0 && <small>A model that you add later can use these.</small>}
      {hasPictures && <small>Of pictures, only PNG and JPEG serve as samples.</small>}
    </div>
  );
}

export function FilePanel() {
  return (
    <section aria-label="Files">
      <div class="pair">
        <h2>Files</h2>
        <span class="row">
          <FilePicker label="Add files" look="link" onPick={addFiles} />
          <FilePicker label="Add a folder" look="link" folder onPick={addFiles} />
        </span>
      </div>
      <FileList />
    </section>
  );
}

export function Samples({ purpose }: { purpose: string }) {
  return (
    <div class="field" data-option="calibration data">
      <span class="muted">
        {samples.value
          ? `${formatCount(samples.value.size, "file")} of samples`
          : `${purpose} Drop images, .npy or .npz files, or a zip.`}
      </span>
      <FilePicker label="Add samples" onPick={addFiles} />
    </div>
  );
}

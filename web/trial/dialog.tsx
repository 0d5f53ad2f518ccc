// What the source and the result make of a photo or an array, side by side.
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { TriedOutput } from "tensorferry";
import { formatShape } from "../../wasm/shared/format.ts";
import { isArrays } from "../files/photos.ts";
import { FilePicker, Group } from "../panels/common.tsx";
import { Running } from "../panels/convert.tsx";
import { Field } from "../panels/fields.tsx";
import { LabelPicker, Normalization } from "../panels/images.tsx";
import { ErrorNotice } from "../panels/message.tsx";
import { outputName } from "../state/conversion.ts";
import { choice, isTrying, labelsFor, offerFiles, subject, subjects, trial } from "../state/trial.ts";
import { areProbabilities, Classes, scoresOf } from "./classes.tsx";
import { Canvas, Picture, planesOf } from "./picture.tsx";
import { Plot } from "./plot.tsx";

const views = { Classes, Image: Picture, Plot };
type View = keyof typeof views;

/** Those that can show the output, the likeliest first. */
function viewsOf({ source, layout }: TriedOutput, isOfPhoto: boolean): View[] {
  const scores = scoresOf(source);
  const planes = planesOf(source, layout);
  if (scores) {
    const isLikely = isOfPhoto || areProbabilities(scores) || labelsFor(scores.length);
    return isLikely ? ["Classes", "Plot"] : ["Plot", "Classes"];
  }
  if (!planes) return ["Plot"];
  // A detector's list of boxes has an image's axes, but is far longer than it is wide.
  const elongation = Math.max(planes.width / planes.height, planes.height / planes.width);
  const isLikely = layout ? elongation <= 8 : isOfPhoto && elongation <= 2;
  return isLikely ? ["Image", "Plot"] : ["Plot", "Image"];
}

function Output({ output, isOfPhoto }: { output: TriedOutput; isOfPhoto: boolean }) {
  const [wanted, setWanted] = useState<View>();
  const offered = viewsOf(output, isOfPhoto);
  const view = offered.find((one) => one === wanted) ?? offered[0] ?? "Plot";
  const Shown = views[view];
  return (
    <section class="tried" aria-label={`Output ${output.name}`}>
      <div class="pair">
        <h2 class="name">
          {output.name} <small>{formatShape(output.source.shape)}</small>
        </h2>
        {offered.length > 1 && (
          <select
            aria-label={`Show ${output.name} as`}
            value={view}
            onChange={({ currentTarget }) => setWanted(currentTarget.value as View)}
          >
            {offered.map((one) => (
              <option key={one}>{one}</option>
            ))}
          </select>
        )}
      </div>
      <Shown output={output} />
    </section>
  );
}

function Subject({ file }: { file: File }) {
  const { samples = 1, photo } = trial.value.value ?? {};
  const choose = (chosen: File | undefined, sample: number) => {
    choice.value = { file: chosen, sample };
  };
  return (
    <div class="subject">
      {photo && <Canvas image={photo} label={file.name} />}
      <div class="group">
        <Field label="Input">
          <select
            value={subjects.value.indexOf(file)}
            onChange={({ currentTarget }) => choose(subjects.value[currentTarget.selectedIndex], 0)}
          >
            {subjects.value.map(({ name }, index) => (
              <option key={index} value={index}>
                {name}
              </option>
            ))}
          </select>
        </Field>
        {samples > 1 && (
          <Field label={`Sample, of ${samples}`}>
            <input
              type="number"
              min={1}
              max={samples}
              value={choice.value.sample + 1}
              onInput={({ currentTarget }) =>
                currentTarget.value && currentTarget.reportValidity() && choose(file, currentTarget.valueAsNumber - 1)
              }
            />
          </Field>
        )}
        {(!isArrays(file) || /\.zip$/i.test(file.name)) && <Normalization />}
      </div>
    </div>
  );
}

function Findings() {
  const { busy, value, error } = trial.value;
  if (busy) return <Running afterwards="Running both…" />;
  if (error) return <ErrorNotice error={error} />;
  if (!value) return null;
  return (
    <>
      <Group items={value.outputs}>
        {(output) => <Output output={output} isOfPhoto={value.photo !== undefined} />}
      </Group>
      <small>Both ran in our interpreter, which cannot see a fault in the device's runtime.</small>
    </>
  );
}

export function TrialDialog() {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => dialog.current?.showModal(), []);
  const onClose = () => {
    isTrying.value = false;
  };
  return (
    <dialog ref={dialog} class="trial" aria-label="Try it" onClose={onClose}>
      <header>
        <h2 class="name">Try {outputName.value} beside its source</h2>
        <button type="button" aria-label="Close" onClick={() => dialog.current?.close()}>
          ×
        </button>
      </header>
      <div class="row">
        <FilePicker
          label="Choose a photo or an array"
          look={subject.value ? undefined : "primary"}
          onPick={offerFiles}
        />
        <LabelPicker />
      </div>
      {subject.value ? (
        <Subject file={subject.value} />
      ) : (
        <p class="muted">Or drop one here: a photo, or an .npy or .npz file.</p>
      )}
      <Findings />
    </dialog>
  );
}

// An output as an image: in grey, in colour, or with a colour for the class that wins at each pixel.
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import type { Layout, Numbers, TriedOutput } from "tensorferry";
import { firstOf, formatValue, type Range, rangeOf, shareOf } from "./numbers.ts";
import { SideBySide } from "./side-by-side.tsx";

interface Planes {
  width: number;
  height: number;
  channels: number;
  at(pixel: number, channel: number): number;
}

/** The image, if the output can be one. Without a layout that takes a batch of single planes, as in a depth map. */
export function planesOf(numbers: Numbers, layout: Layout | null): Planes | undefined {
  const { shape, values } = firstOf(numbers, layout ? 3 : 2);
  if (shape.length !== (layout ? 3 : 2) || values.length === 0) return undefined;
  const [first = 1, second = 1, third = 1] = shape;
  const [channels, height, width] = layout === "nchw" ? [first, second, third] : [third, first, second];
  const [pixelStride, channelStride] = layout === "nchw" ? [1, width * height] : [channels, 1];
  if (width === 1 || height === 1) return undefined;
  return {
    width,
    height,
    channels,
    at: (pixel, channel) => values[pixel * pixelStride + channel * channelStride] ?? 0,
  };
}

/** The usual range of pixels that the values nearly fill and nearly keep to, or else their own. */
function pixelRange([low, high]: Range): Range {
  const usual: Range[] = [
    [0, 1],
    [-1, 1],
    [0, 255],
  ];
  const fits = ([from, to]: Range) => {
    const slack = (to - from) / 4;
    return low >= from - slack && high <= to + slack && high - low >= slack;
  };
  return usual.find(fits) ?? [low, high];
}

function winnerAt({ channels, at }: Planes, pixel: number): number {
  let winner = 0;
  for (let channel = 1; channel < channels; channel++) if (at(pixel, channel) > at(pixel, winner)) winner = channel;
  return winner;
}

/** Class 0, mostly the background, is black. */
function colourOf(index: number): number[] {
  return [0, 1, 2].map((part) => (index === 0 ? 0 : 150 + 105 * Math.cos(2.4 * index + 2.1 * part)));
}

function holdsClasses({ channels }: Planes): boolean {
  return channels !== 1 && channels !== 3;
}

function painted(planes: Planes, range: Range): ImageData {
  const image = new ImageData(planes.width, planes.height);
  const shade = (pixel: number, channel: number) => 255 * shareOf(planes.at(pixel, channel % planes.channels), range);
  for (let pixel = 0; pixel < planes.width * planes.height; pixel++) {
    const colour = holdsClasses(planes)
      ? colourOf(winnerAt(planes, pixel))
      : [0, 1, 2].map((part) => shade(pixel, part));
    image.data.set([...colour, 255], 4 * pixel);
  }
  return image;
}

export function Canvas({ image, label }: { image: ImageData | ImageBitmap; label: string }) {
  const canvas = useRef<HTMLCanvasElement>(null);
  useLayoutEffect(() => {
    const context = canvas.current?.getContext("2d");
    context?.reset();
    if (image instanceof ImageData) context?.putImageData(image, 0, 0);
    else context?.drawImage(image, 0, 0);
  }, [image]);
  return <canvas ref={canvas} role="img" aria-label={label} width={image.width} height={image.height} />;
}

function captionOf(source: Planes, result: Planes | undefined, range: Range): string {
  if (!holdsClasses(source)) return `Black is ${formatValue(range[0])} and white is ${formatValue(range[1])}.`;
  const count = source.width * source.height;
  let same = 0;
  for (let pixel = 0; result && pixel < count; pixel++) if (winnerAt(source, pixel) === winnerAt(result, pixel)) same++;
  const percent = Math.floor((1000 * same) / count) / 10;
  return `Each pixel has the colour of the highest of ${source.channels} channels. That is the same in ${percent}% of them.`;
}

export function Picture({ output }: { output: TriedOutput }) {
  const { images, caption } = useMemo(() => {
    const [source, result] = [planesOf(output.source, output.layout), planesOf(output.result, output.layout)];
    const range = pixelRange(rangeOf(output.source.values));
    return {
      images: { source: source && painted(source, range), result: result && painted(result, range) },
      caption: source && captionOf(source, result, range),
    };
  }, [output]);
  return (
    <>
      <SideBySide>
        {(side) => images[side] && <Canvas image={images[side]} label={`${output.name} as an image`} />}
      </SideBySide>
      <small>{caption}</small>
    </>
  );
}

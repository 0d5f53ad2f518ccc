// Photos as the browser decodes them: in any format that it knows, and turned as the camera was held.

/** A phone's photo is far larger than any model's input, and would take long to shrink in the interpreter. */
const longestSide = 1024;

/** Or a zip, which the core opens. */
export function isArrays(file: File): boolean {
  return /\.(np[yz]|zip)$/i.test(file.name);
}

export async function readPhoto(file: File): Promise<ImageBitmap> {
  const whole = await createImageBitmap(file).catch((cause) => {
    throw new Error(`${file.name} is not a picture that this browser can read`, { cause });
  });
  const scale = longestSide / Math.max(whole.width, whole.height);
  if (scale >= 1) return whole;
  const [resizeWidth, resizeHeight] = [whole.width, whole.height].map((side) => Math.ceil(side * scale));
  return createImageBitmap(whole, { resizeWidth, resizeHeight, resizeQuality: "high" });
}

export async function pngOf(photo: ImageBitmap, name: string): Promise<File> {
  const canvas = new OffscreenCanvas(photo.width, photo.height);
  canvas.getContext("2d")?.drawImage(photo, 0, 0);
  return new File([await canvas.convertToBlob()], /\.png$/i.test(name) ? name : `${name}.png`);
}

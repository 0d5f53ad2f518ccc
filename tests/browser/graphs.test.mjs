// The graphs and their details, on a phone, a tablet and a laptop.
import assert from "node:assert/strict";
import { convertOnPage, openModel } from "../../scripts/lib/browser.mjs";
import { graph, node, onnxModel, repeat, weights } from "../../scripts/models/onnx.mjs";
import { place } from "../support/hosts.mjs";
import { pageTests, screens, screenTests, singleFile } from "../support/page.mjs";

const test = pageTests();
const testOnScreen = screenTests();

const pane = (page, side) => page.getByRole("region", { name: `${side} graph` });
const details = (page) => page.getByRole("complementary", { name: "Details" });
const search = (page) => page.getByLabel("Find a node or tensor in the source");
const selected = (page) => page.locator(".box.selected");

/** From `${name}0` to `${name}${count}`: long enough to run off any screen. */
const chain = (name, count) => repeat(count, (i) => node(i % 2 ? "Tanh" : "Sin", [`${name}${i}`], `${name}${i + 1}`));

async function open(page, model) {
  await page.goto(singleFile);
  await openModel(page, place({ "m.onnx": model }));
  await pane(page, "Source").locator(".box").first().waitFor();
}

/** Waits until there are such boxes, and nothing hides the middle of any. */
async function assertInView(page, selector, count = 1) {
  const areInView = ([selector, count]) => {
    const seen = [...document.querySelectorAll(`${selector} rect`)].filter((rect) => {
      const { x, y, width, height } = rect.getBoundingClientRect();
      return rect.parentElement.contains(document.elementFromPoint(x + width / 2, y + height / 2));
    });
    return seen.length >= count;
  };
  await page.waitForFunction(areInView, [selector, count]);
}

async function find(page, name) {
  await search(page).fill(name);
  await details(page).locator(".name", { hasText: name }).waitFor();
}

/** Below a laptop's width, one graph is shown at a time. */
async function bringForward(page, side) {
  if (page.viewportSize().width < screens.laptop.width)
    await page.getByRole("button", { name: side, exact: true }).click();
}

async function assertStaysAt(locator, before) {
  const after = await locator.boundingBox();
  assert.ok(Math.hypot(after.x - before.x, after.y - before.y) < 2, `it moved from ${before.y} to ${after.y}`);
}

const layers = onnxModel(
  { t0: [2, 3, 8, 8] },
  { y: [2, 8, 3, 8] },
  [
    ...chain("t", 30),
    node("MatMul", ["t30", "kernel"], "kernel_product"),
    node("Transpose", ["kernel_product"], "turned", { perm: [0, 2, 1, 3] }),
    node("Identity", ["turned"], "copy"),
    node("Mul", ["copy", "gain"], "scaled"),
    node("Softsign", ["scaled"], "y"),
  ],
  [weights("kernel", [8, 8]), weights("gain", [3, 1])],
);

const branch = (op, name) => graph({}, { [`${name}30`]: [2] }, [node(op, ["t30"], `${name}0`), ...chain(name, 30)]);
const branches = onnxModel({ t0: [2], "which?": [] }, { y: [2] }, [
  ...chain("t", 30),
  node("If", ["which?"], "choice", { then_branch: branch("Teleport", "a"), else_branch: branch("Teleport", "b") }),
  node("Neg", ["choice"], "y"),
]);

testOnScreen("weights, counterparts and cuts are found and stay in view", async (page) => {
  await open(page, layers);
  await convertOnPage(page, "tflite");
  await page.locator(".pane").nth(1).waitFor({ state: "attached" });

  await find(page, "kernel");
  await details(page).getByRole("img", { name: "Histogram" }).waitFor();
  assert.match(await details(page).textContent(), /Constant.*float32 \[8, 8\].*mean.*Used by.*MatMul/);
  await assertInView(page, ".box.related");
  for (const canvas of await page.locator(".canvas:visible").all()) assert.ok((await canvas.boundingBox()).width > 280);
  await page.keyboard.press("Escape");
  await details(page).waitFor({ state: "detached" });
  assert.ok(await search(page).evaluate((field) => field === document.activeElement));

  await find(page, "t0");
  await assertInView(page, ".box.end.selected");
  await find(page, "scaled");
  assert.match(await details(page).textContent(), /gainfloat32 \[3, 1\] = \[0\.\d+, -?0\.\d+, -?0\.\d+\]/);
  await find(page, "copy");
  await details(page).getByText("Optimized away").waitFor();
  await find(page, "turned");
  assert.match(await details(page).textContent(), /BecameTRANSPOSE/);

  await search(page).fill("Softsign");
  await details(page).getByRole("heading", { name: "Softsign" }).waitFor();
  const became = await details(page).locator(".group", { hasText: "Became" }).getByRole("button").count();
  assert.ok(became > 1);
  await bringForward(page, "Result");
  await assertInView(page, "[aria-label='Result graph'] .box.related", became);
  await bringForward(page, "Source");

  await find(page, "t29");
  await details(page).getByRole("button", { name: "t29", exact: true }).click();
  await details(page).getByRole("button", { name: "Start the model here" }).click();
  await assertInView(page, ".box.end.cut:not(.unused)");
  await page.getByRole("button", { name: "Zoom out" }).click();
  await assertInView(page, ".box.unused");
  assert.equal(await page.locator(".box.unused", { hasText: "MatMul" }).count(), 0);
});

testOnScreen("a red branch opens on a double click, and leaving it returns to the same place", async (page) => {
  await open(page, branches);
  await find(page, "choice");
  await page.keyboard.press("Escape");
  await details(page).waitFor({ state: "detached" });
  await assertInView(page, ".box.refused");

  await page.locator(".box.refused").dblclick();
  await page.getByRole("button", { name: "Leave" }).waitFor();
  await assertInView(page, ".box.refused");
  assert.match(await page.locator(".box.refused").textContent(), /Teleport/);
  await page.getByRole("button", { name: "Leave" }).click();
  await assertInView(page, ".box.selected");
  assert.match(await selected(page).textContent(), /If/);

  const before = await selected(page).boundingBox();
  await details(page).getByRole("button", { name: "Open" }).first().click();
  await page.getByRole("button", { name: "Leave" }).click();
  await assertStaysAt(selected(page), before);
});

test(
  "on a phone the page scrolls over a graph, until that is given the screen",
  async (page) => {
    await open(page, layers);
    const canvas = pane(page, "Source").getByRole("application");
    await canvas.hover();
    const scrolled = await page.evaluate(() => scrollY);
    await page.mouse.wheel(0, -100);
    await page.waitForFunction((before) => scrollY < before, scrolled);
    assert.notEqual(await canvas.evaluate((element) => getComputedStyle(element).touchAction), "none");

    await page.getByRole("button", { name: "Explore" }).click();
    assert.ok((await canvas.boundingBox()).height > 0.8 * screens.phone.height);
    assert.equal(await canvas.evaluate((element) => getComputedStyle(element).touchAction), "none");
    await page.getByRole("button", { name: "Back to the options" }).click();
    await page.getByRole("button", { name: "Convert and save" }).click({ trial: true });
  },
  { viewport: screens.phone },
);

test("long shapes end in an ellipsis, and do not overprint their neighbours", async (page) => {
  const shape = ["batch_size", "sequence_length", "number_of_heads", 64];
  const nodes = [...["Sin", "Cos", "Neg"].map((op) => node(op, ["x"], op)), node("Sum", ["Sin", "Cos", "Neg"], "y")];
  await open(page, onnxModel({ x: shape }, { y: shape }, nodes));
  const labels = await page.locator("text.size").evaluateAll((all) => {
    return all.map((label) => ({ text: label.textContent, ...label.getBoundingClientRect().toJSON() }));
  });
  assert.equal(labels.length, 5);
  for (const label of labels) {
    assert.match(label.text, /^batch.*…$/);
    const crossing = labels.filter(({ top, left }) => top === label.top && left > label.left && left < label.right);
    assert.deepEqual(crossing, []);
  }
});

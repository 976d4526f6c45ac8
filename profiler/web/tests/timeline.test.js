import assert from "node:assert/strict";
import { test } from "node:test";
import {
  back,
  button,
  click,
  exact,
  grid,
  open,
  porbeagle,
  press,
  record,
  rowsOf,
  says,
  settled,
  write,
} from "./support.js";

const { system } = record("player", "demo", "system-trace --cpus 2");

const status = (page) => page.locator(".status output");
const details = (page) => page.getByRole("complementary", { name: "Record" });
const total = (page, text) =>
  grid(page, "Totals").getByRole("row").filter({ hasText: text }).first();
const picture = (page) => page.locator("canvas").evaluate((canvas) => canvas.toDataURL());

/** What is in sight, once the address has caught up. */
async function span(page, action) {
  const before = page.url();
  await action();
  await page.waitForURL((url) => url.href !== before && url.hash.includes("from="));
  const params = new URLSearchParams(page.url().split("?")[1]);
  return [Number(params.get("from")), Number(params.get("to"))];
}

test("the totals are those of the JSON report", async () => {
  const page = await open("player", "timeline");
  await says(status(page), `${exact(system.records)} records`);
  // The demo looks for a missing file once for each of 8 blocks in 40 frames.
  assert.equal((await rowsOf(page, "Totals")).find((row) => row.Name === "access").Count, "320");
  await click(page, button(page, "Threads"));
  assert.equal((await rowsOf(page, "Threads")).length, system.threads.length);
});

test("a row jumps to its record, and a click there finds it again", async () => {
  const page = await open("player", "timeline?hide=fault&hide=sign-post&hide=interrupt&thread=2");
  await click(page, total(page, "access"));
  await says(details(page), 'access("/proc/player/mute", 0) = ENOENT');
  assert.deepEqual((await details(page).locator("li a").allTextContents()).slice(0, 2), [
    "play",
    "output_thread",
  ]);
  const first = await details(page).textContent();
  await click(page, button(page, "Next"));
  assert.notEqual(await details(page).textContent(), first);
  await click(page, button(page, "Previous"));

  await page.getByRole("application").press("Escape");
  await settled(page);
  await says(details(page), "on 2 CPUs");
  // It is midway across the tracks, in the lane under the run intervals.
  const { width } = await page.locator("canvas").boundingBox();
  await click(page, page.locator("canvas"), { position: { x: (168 + width) / 2, y: 26 + 5 + 30 } });
  assert.equal(await details(page).textContent(), first);
});

test("it zooms and pans, and a link brings the same picture back", async () => {
  const page = await open("player", "timeline");
  const whole = 1.02 * system.elapsed_cycles;
  const [from, to] = await span(page, () => page.getByRole("application").press("+"));
  assert.ok(Math.abs(to - from - whole / 2) <= 2);
  const [later] = await span(page, () => page.keyboard.press("ArrowRight"));
  assert.ok(Math.abs(later - from - whole / 10) <= 2);
  await page.locator("canvas").hover();
  const near = await span(page, () => page.mouse.wheel(0, -240));
  assert.ok(Math.abs(near[1] - near[0] - whole / 4) <= 2);
  const dragged = await span(page, async () => {
    await page.mouse.down();
    await page.mouse.move(400, 300);
    await page.mouse.up();
  });
  assert.ok(dragged[0] > near[0]);
  const before = await picture(page);
  await page.reload();
  await settled(page);
  assert.equal(await picture(page), before);
  await press(page, "t");
  assert.notEqual(await picture(page), before);
});

test("filters keep what the command's tables keep", async () => {
  const page = await open("player", "timeline?hide=interval&hide=fault&hide=interrupt");
  await click(page, button(page, "Sign posts"));
  await page.getByLabel("CPU", { exact: true }).selectOption("1");
  await settled(page);
  const { rows } = JSON.parse(
    porbeagle("report player.profile --table syscalls --on-cpu 1 --format json"),
  );
  await says(status(page), `${exact(rows.length)} of`);
  await page.getByRole("searchbox").fill("FUTEX");
  await settled(page);
  await says(status(page), `${exact(rows.filter((it) => it.name === "futex").length)} of`);
});

test("a function's row leads to the records under it", async () => {
  const page = await open("player", "functions?search=play");
  await click(page, grid(page, "Functions").getByText("play", { exact: true }));
  await click(page, page.getByRole("complementary").getByRole("link", { name: "Timeline" }));
  const calls = (await rowsOf(page, "Totals")).filter((row) => row.Kind.includes("System call"));
  assert.deepEqual(
    calls.map((row) => row.Name),
    ["access"],
  );
});

test("a million records cost no more to draw than the pixels in sight", async () => {
  write(
    "busy.s",
    "_start: lis r20,15\nori r20,r20,16960\n1: li r0,6\nneg r3,r20\nsc\nsubic. r20,r20,1\nbne 1b\nli r0,1\nli r3,0\nsc",
  );
  porbeagle("run -q --mode system-trace --trace-records 2m --html busy.html busy.s");
  const page = await open("busy", "timeline?table=records&search=close&hide=interval");
  await says(status(page), "1,000,000 of");
  await page.evaluate(() => {
    const { fillRect } = CanvasRenderingContext2D.prototype;
    CanvasRenderingContext2D.prototype.fillRect = function (...box) {
      window.boxes = box[0] === 0 && box[1] === 0 && box[3] > 100 ? 0 : window.boxes + 1;
      fillRect.apply(this, box);
    };
  });
  await page.getByRole("application").press("+");
  await settled(page);
  const boxes = await page.evaluate(() => window.boxes);
  assert.ok(boxes > 1000 && boxes < 3 * 1440, `${boxes} boxes`);
  await grid(page, "Records").press("End");
  await page.getByRole("complementary").getByText("close(-800000) = EBADF").waitFor();
  assert.ok((await page.locator("*").count()) < 1000);
});

test("Back undoes a zoom, even after a move that changed nothing", async () => {
  const page = await open("player", "timeline?from=1000&to=90000");
  const before = await status(page).textContent();
  await click(page, button(page, "Faults"));
  await span(page, () => button(page, "Fit").click());
  await click(page, button(page, "Fit"));
  await back(page);
  assert.equal(await status(page).textContent(), before);
});

test("a record that a filter hides is no longer selected", async () => {
  const page = await open("player", "timeline");
  await click(page, total(page, "access"));
  await says(details(page), "estimated");
  await click(page, button(page, "System calls"));
  await says(details(page), "on 2 CPUs");
});

test("the rows of a system call and of a wait lead to their records", async () => {
  const follow = async (link) => {
    const page = await open("player", `functions?${link}`);
    await grid(page, "Functions").press("ArrowDown");
    await click(page, page.getByRole("complementary").getByRole("link", { name: "Timeline" }));
    return rowsOf(page, "Totals");
  };
  const calls = (await follow("search=syscall+access")).filter((it) => !it.Kind.includes("Run"));
  assert.deepEqual(
    calls.map((it) => [it.Name, it.Count]),
    [["access", "320"]],
  );
  const waits = await follow("of=waits&search=blocked-on-lock");
  assert.deepEqual(
    waits.map((it) => it.Name),
    ["ended: blocked-on-lock"],
  );
});

test("without cycles, a system call has no CPU time", async () => {
  record("untimed", "demo", "system-trace --fidelity count");
  const rows = await rowsOf(await open("untimed", "timeline"), "Totals");
  assert.equal(rows.find((row) => row.Name === "access")["CPU time"], "–");
});

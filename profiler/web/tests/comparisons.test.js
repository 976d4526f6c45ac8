import assert from "node:assert/strict";
import { test } from "node:test";
import {
  button,
  click,
  exact,
  open,
  porbeagle,
  press,
  read,
  record,
  region,
  rowsOf,
  says,
  settled,
  write,
} from "./support.js";

const guest = (turns) =>
  `_start: bl work\nli r0,1\nli r3,0\nsc\n.type work,@function\nwork: li r3,${turns}\nmtctr r3\n1: divw r4,r3,r3\nbdnz 1b\nblr`;

test("a comparison shows its gates, causes and functions", async () => {
  write("old.s", guest(1000));
  write("new.s", guest(1500));
  const [before, after] = ["old", "new"].map((name) => record(name, "run", `${name}.s`));
  const gates = "--fail-above instructions=2% --fail-above l2_misses=5";
  assert.match(
    porbeagle(`diff old.profile new.profile --html diff.html ${gates}`, { status: 3 }),
    /Totals/,
  );
  const page = await open("diff");
  assert.deepEqual(await region(page, "Gates").locator(".badge").allTextContents(), [
    "✗ failed",
    "✓ passed",
  ]);
  const cycles = (await rowsOf(page, "Totals")).find((row) => row.Of === "Cycles");
  assert.deepEqual(
    [cycles.Old, cycles.New],
    [before, after].map((it) => exact(it.totals.cycles)),
  );
  assert.match((await rowsOf(page, "Cycles by cause"))[0].Of, /Dividing/);
  assert.equal(await region(page, "Functions by").getByRole("img", { name: "rose" }).count(), 1);

  await press(page, "2");
  await page.getByLabel("Count").selectOption("instructions");
  await click(page, button(page, "Total"));
  const rows = await rowsOf(page, "Functions");
  assert.deepEqual(
    rows.map((row) => row.Change),
    ["+1,000", "+1,000"],
  );
});

test("a sweep plots a line for each value of its other settings", async () => {
  write("strides.s", porbeagle("demo strides --source"));
  const vary = "--cpu g4,g5 --vary l1d.size=16KiB,32KiB,64KiB";
  porbeagle(`sweep -q ${vary} --html sweep.html --json sweep.json strides.s`);
  const page = await open("sweep");
  const rows = JSON.parse(read("sweep.json"));
  const plot = page.getByRole("img", { name: "Plot" });
  assert.deepEqual(
    [await plot.locator("path").count(), await plot.locator("circle").count()],
    [2, 6],
  );
  const times = rows.map((row) => row.totals.cycles / row.clock_mhz);
  const best = (await rowsOf(page, "Combinations")).findIndex((row) => row.Remark === "best");
  assert.equal(best, times.indexOf(Math.min(...times)));

  await page.getByLabel("Along").selectOption("cpu");
  await page.getByLabel("Compare by").selectOption("l1d_misses");
  await settled(page);
  await says(page.locator(".card h2").first(), "L1 data misses against cpu");
  assert.equal(await plot.locator("path").count(), 3);
  const shown = (await rowsOf(page, "Combinations")).map((row) => row["L1 data misses"]);
  assert.deepEqual(
    shown,
    rows.map((row) => exact(row.totals.l1d_misses)),
  );
});

test("a sweep gives the whole reason for a failure, and no empty plot", async () => {
  write("crash.s", "_start: li r3,0\nlwz r3,0(r3)");
  porbeagle("sweep -q --cpu g4,g5 --html failed.html crash.s", { status: 139 });
  const page = await open("failed");
  await says(page.getByRole("alert").last(), "cpu=g5 failed: killed by SIGSEGV");
  assert.equal(await page.getByRole("img", { name: "Plot" }).count(), 0);
});

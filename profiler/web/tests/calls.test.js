import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import {
  back,
  button,
  chosen,
  click,
  exact,
  grid,
  open,
  porbeagle,
  press,
  record,
  region,
  rowsOf,
  says,
  settled,
  write,
} from "./support.js";

write("calls.s", readFileSync("tests/calls.s"));
const report = record("calls", "run", "--mark even calls.s");
record("traced", "demo", "system-trace");

const names = async (page) => (await rowsOf(page, "Functions")).map((row) => row.Function);
const row = (page, name) =>
  grid(page, "Functions")
    .getByRole("row")
    .filter({ has: page.getByText(name, { exact: true }) })
    .first();

/** Each row as its path from the top and its figures, in no particular order. */
function paths(rows) {
  const stack = [];
  const lines = rows.map(({ level, name, figures }) => {
    stack.splice(level - 1, Infinity, name);
    return `${stack.join(" > ")}: ${figures.join(" ")}`;
  });
  return lines.sort();
}

async function assertAgrees(page, profile, options, by) {
  for (const [shape, fields] of [
    ["Flat", { Self: "self", Total: "total", Calls: "calls" }],
    ["Heavy", { Self: "total" }],
    ["Tree", { Self: "self", Total: "total", Calls: "calls" }],
  ]) {
    await click(page, button(page, shape));
    const closed = page.locator("[aria-expanded=false] .twisty");
    while ((await closed.count()) > 0) await closed.first().dispatchEvent("click");
    const shown = (await rowsOf(page, "Functions")).map((row) => ({
      level: row.level,
      name: row.Function,
      figures: Object.keys(fields).map((title) => row[title] || "0"),
    }));
    const view = `report ${profile}.profile --format json --hide-below 0 --group function --view ${shape.toLowerCase()}`;
    const rows = JSON.parse(porbeagle(`${view} ${options}`)).rows.filter(
      (it) => it.library !== null && it.total[by] > 0,
    );
    const expected = rows.map((row) => ({
      level: row.depth + 1,
      name: row.name,
      figures: Object.values(fields).map((field) => exact(row[field][by] ?? row[field])),
    }));
    assert.ok(expected.length > 0);
    assert.deepEqual(paths(shown), paths(expected), shape);
  }
}

const TALL = { viewport: { width: 1440, height: 2400 } };

for (const [action, name, options] of [
  [null, null, ""],
  ["Focus", "odd", "--focus odd"],
  ["Focus callers", "even", "--focus-callers even"],
  ["Charge to callers", "leaf", "--charge leaf"],
  ["Charge to callers", "odd", "--charge odd"],
  ["Remove stacks", "twice", "--remove twice"],
  ["Charge library", "[syscall getpid]", "--charge-library system"],
  ["Flatten library", "leaf", "--flatten-library program"],
]) {
  test(`the tables agree with report ${options}`, async () => {
    const page = await open("calls", "functions", TALL);
    if (action) {
      await click(page, row(page, name));
      await click(page, button(page, action));
    }
    await assertAgrees(page, "calls", options, "cycles");
  });
}

for (const [profile, link, options, by] of [
  ["calls", "scope=marked&by=instructions", "--marked", "instructions"],
  ["calls", "scope=unmarked&privilege=user", "--unmarked --user", "cycles"],
  ["traced", "thread=2", "--thread 2", "cycles"],
  ["traced", "of=waits", "--blocked", "cycles"],
  ["traced", "of=faults&by=bytes", "--of faults --weight size", "bytes"],
]) {
  test(`the tables agree with report ${options}`, async () => {
    await assertAgrees(await open(profile, `functions?${link}`, TALL), profile, options, by);
  });
}

test("rows sort, and are found by search, and a link keeps all that", async () => {
  const page = await open("calls", "functions");
  await page.getByLabel("Count").selectOption("instructions");
  await settled(page);
  // Nine calls of 2 × 300 + 9 instructions.
  assert.deepEqual((await rowsOf(page, "Functions"))[0].Self, exact(9 * 609));
  await click(page, button(page, "Calls"));
  assert.equal((await names(page))[0], "down");
  await click(page, button(page, "Function"));
  await click(page, button(page, "Function"));
  await page.getByRole("searchbox").fill("D");
  await settled(page);
  assert.deepEqual(await names(page), ["odd", "down"]);
  await page.reload();
  await settled(page);
  assert.deepEqual(await names(page), ["odd", "down"]);
});

test("a search in the tree opens the way to each match", async () => {
  const page = await open("calls", "functions?shape=tree&search=getpid");
  assert.deepEqual(await names(page), ["_start", "twice", "[syscall getpid]"]);
});

test("the keys walk the tree and lead to the code", async () => {
  const page = await open("calls", "functions?shape=tree&by=instructions");
  await grid(page, "Functions").focus();
  await press(page, "ArrowDown", "ArrowLeft");
  assert.deepEqual(await names(page), ["_start"]);
  await press(page, "ArrowRight", "ArrowRight");
  await says(chosen(page, "Functions"), "even");
  await press(page, "Enter");
  await says(page.locator(".toolbar h2"), "even");
});

test("mining is undone by its chip", async () => {
  const page = await open("calls", "functions");
  await click(page, row(page, "leaf"));
  await click(page, button(page, "Charge to callers"));
  assert.ok(!(await names(page)).includes("leaf"));
  await click(page, page.getByRole("button", { name: "Charged leaf" }));
  assert.ok((await names(page)).includes("leaf"));
});

test("a box of the flame graph is as wide as its total, and zooms", async () => {
  const page = await open("calls", "flame");
  const box = (name) => page.getByRole("treeitem", { name: new RegExp(`^${name}`) }).first();
  const share = async (name) =>
    (await box(name).boundingBox()).width / (await box("All").boundingBox()).width;
  const { total } = report.functions.find((it) => it.name === "twice");
  assert.ok(Math.abs((await share("twice")) - total.cycles / report.totals.cycles) < 0.001);
  await click(page, box("twice"));
  await says(page.getByRole("complementary"), "twice");
  await press(page, "Enter");
  assert.equal(await share("twice"), 1);
  await page.reload();
  await settled(page);
  assert.equal(await share("twice"), 1);
  await back(page);
  assert.ok((await share("twice")) < 1);
  await click(page, box("twice"));
  assert.equal(await share("twice"), 1);
  await press(page, "Escape", "ArrowDown");
  assert.ok((await share("twice")) < 1);
  await says(page.locator(".status output"), `_start: ${exact(report.totals.cycles)}`);
});

test("the depth of the stack counts recursion in full", async () => {
  const page = await open("calls", "time");
  await page.getByRole("img", { name: "Stack depth" }).focus();
  const depths = [];
  for (let sample = 0; sample < 140; sample++) {
    await page.keyboard.press("ArrowRight");
    depths.push(Number(await region(page, "Stack depth").locator(".readout b").textContent()));
  }
  // `_start`, 200 of `down`, and `leaf`.
  assert.equal(Math.max(...depths), 202);
  await says(page.locator(".trail"), "_start");
});

test("Back brings the selection and the search back", async () => {
  const page = await open("calls", "functions");
  await click(page, row(page, "leaf"));
  await page.getByLabel("Count").selectOption("instructions");
  await page.getByRole("searchbox").fill("odd");
  await back(page);
  assert.equal(await page.getByRole("searchbox").inputValue(), "");
  await click(page, button(page, "Flat"));
  await click(page, row(page, "odd"));
  await back(page);
  await says(chosen(page, "Functions"), "leaf");
});

test("Back clears a search that was typed in the same instant", async () => {
  const page = await open("calls", "functions");
  await click(page, button(page, "Tree"));
  await page.getByRole("searchbox").evaluate((box) => {
    box.value = "odd";
    box.dispatchEvent(new Event("input"));
    history.back();
    // As on a busy host, the page gets no turn until Back has arrived.
    for (const start = performance.now(); performance.now() - start < 100;);
  });
  await page.waitForURL((url) => url.hash === "#/functions");
  await settled(page);
  assert.equal(await page.getByRole("searchbox").inputValue(), "");
});

test("typing in the middle of a search keeps the caret there", async () => {
  const page = await open("calls", "functions?search=lf");
  await press(page, "/", "End", "ArrowLeft");
  await page.keyboard.type("ea");
  assert.deepEqual(await names(page), ["leaf"]);
});

test("the selected function follows to the flame graph, whose key has its colours", async () => {
  const page = await open("calls", "functions");
  await click(page, row(page, "leaf"));
  await press(page, "3");
  await says(page.locator(".status output"), "leaf: ");
  const colours = (selector) =>
    page
      .locator(selector)
      .evaluateAll((all) => all.map((it) => getComputedStyle(it).backgroundColor));
  await page.mouse.move(0, 0);
  const key = await colours(".swatch");
  assert.ok((await colours(".frame")).every((colour) => key.includes(colour)));
});

test("the system's rows are marked as estimates, and have no misses of 0", async () => {
  const page = await open("calls", "functions?search=getpid");
  assert.equal((await rowsOf(page, "Functions"))[0].Source, "estimate");
  await click(page, row(page, "[syscall getpid]"));
  await says(page.getByRole("complementary"), "L2 misses–");
});

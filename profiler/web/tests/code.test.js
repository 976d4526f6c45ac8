import assert from "node:assert/strict";
import { test } from "node:test";
import {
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
  write,
} from "./support.js";

const packets = record("packets", "demo", "l2-miss --mode l2-miss");

/** A loop whose only limit is a chain of floating-point additions: 5 cycles on a 7447A, 6 on a 970. */
write(
  "chain.s",
  "_start: li r3,30000\nmtctr r3\n.p2align 5\n1: fadd f1,f1,f2\naddi r4,r4,1\nbdnz 1b\nli r0,1\nli r3,0\nsc",
);
record("g4", "run", "--cpu g4 chain.s");
record("g5", "run", "--cpu g5 chain.s");

test("the code browser opens at the hottest instruction, with its line, meaning and advice", async () => {
  const page = await open("packets", "code?by=cycles");
  const { name } = packets.functions.toSorted((a, b) => b.self.cycles - a.self.cycles)[0];
  const [listing] = JSON.parse(
    porbeagle(`annotate --format json packets.profile ${name}`),
  ).functions;
  const hottest = listing.instructions.toSorted((a, b) => b.self.cycles - a.self.cycles)[0];
  await says(chosen(page, "Assembly"), hottest.address.toString(16));
  await says(chosen(page, "Source"), String(hottest.lines[0].line));
  await says(region(page, "Selection"), exact(hottest.self.cycles));
  await says(region(page, "Selection"), "Load word");
  await says(grid(page, "Assembly").getByRole("article", { name: "l2-miss" }).first(), "Fix");
  assert.equal(
    await chosen(page, "Assembly").evaluate((it) => it.style.getPropertyValue("--heat")),
    "1",
  );
});

test("source and assembly follow each other", async () => {
  const page = await open("g4", "code");
  await click(page, grid(page, "Source").getByText("addi r4,r4,1"));
  await says(chosen(page, "Assembly"), "r4,r4,1");
  await click(page, grid(page, "Assembly").getByText("mtctr"));
  await says(chosen(page, "Source"), "mtctr r3");
  await press(page, ..."pppp");
  await says(chosen(page, "Source"), "fadd");
  await says(region(page, "Selection"), "FPU · latency 5");
  await click(page, button(page, "Source"));
  assert.equal(await grid(page, "Assembly").count(), 0);
  await says(grid(page, "Source"), "30.0k iterations of 5.00 cycles");
});

test("only a G5 has dispatch groups", async () => {
  const groups = async (name) => (await open(name, "code")).locator(".begins-group");
  await says((await groups("g5")).filter({ hasText: "fadd" }), "f1,f1,f2");
  assert.equal(await (await groups("g4")).count(), 0);
});

for (const [name, latency] of [
  ["g4", 5],
  ["g5", 6],
]) {
  test(`the diagram of a chain on a ${name} shows ${latency} cycles an iteration`, async () => {
    const page = await open(name, "code");
    await click(page, grid(page, "Assembly").getByRole("link", { name: "pipeline" }));
    await says(
      page.locator(".card h2").first(),
      `${latency}.00 cycles per iteration: 3 instructions`,
    );
    await says(page.locator(".callout"), "dependence chain through f1");
    const additions = grid(page, "Pipeline").getByRole("row").filter({ hasText: "fadd" });
    const start = async (index) => {
      const title = await additions
        .nth(index)
        .getByText("E", { exact: true })
        .getAttribute("title");
      return Number(title.match(/\d+/)[0]);
    };
    assert.equal((await start(1)) - (await start(0)), latency);
    await click(page, additions.nth(1).getByText("fadd"));
    assert.match(await additions.first().getAttribute("class"), /linked/);
  });
}

test("the cache view has the study of the JSON report", async () => {
  const page = await open("packets", "caches");
  const study = packets.cache_study;
  const [first] = await rowsOf(page, "Misses by data");
  assert.deepEqual(
    [first.Data, first["L2 misses"]],
    [study.data[0].name, exact(study.data[0].l2.misses)],
  );

  await page.getByRole("img", { name: "Miss-ratio curve" }).focus();
  await press(page, "End");
  const shown = parseFloat(await region(page, "Miss-ratio").locator(".readout b").textContent());
  assert.ok(Math.abs(shown / (100 * study.curve.at(-1).ratio) - 1) < 0.05);

  const map = page.getByRole("figure").first();
  const { misses } = study.sets.l1d;
  assert.equal(await map.locator("rect").count(), misses.length);
  await map.locator("rect").nth(70).hover();
  await says(map.locator("output"), `Set 70: ${exact(misses[70])} misses`);
});

test("prefetches have their outcomes", async () => {
  const { prefetches } = record("prefetch", "demo", "prefetch");
  const [first] = await rowsOf(await open("prefetch", "caches"), "Prefetches");
  assert.deepEqual(
    [first.Useful, first.Late],
    [prefetches[0].useful, prefetches[0].late].map(exact),
  );
});

test("the charts over time share a cursor, and show the rate of a steady loop", async () => {
  const page = await open("g4", "time");
  await page.getByRole("img", { name: "Instructions per cycle" }).hover();
  await says(region(page, "Instructions per cycle").locator(".readout"), "IPC0.6");
  await says(region(page, "Bus traffic").locator(".readout"), "Read0Written0");
});

test("a long name leaves room for its line", async () => {
  const name = "long_".repeat(30);
  write(
    "long.s",
    `_start: bl ${name}\nli r0,1\nli r3,0\nsc\n.type ${name},@function\n${name}: li r3,9000\nmtctr r3\n1: bdnz 1b\nblr`,
  );
  record("long", "run", "long.s");
  const loops = grid(await open("long", "pipeline"), "Hot loops");
  const line = await loops.getByText("long.s:8").boundingBox();
  assert.ok(line.x + line.width <= (await loops.boundingBox()).width);
});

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
  read,
  record,
  region,
  says,
  write,
} from "./support.js";

const VIEWS = [
  "Overview",
  "Functions",
  "Flame graph",
  "Code",
  "Pipeline",
  "Caches",
  "Over time",
  "Timeline",
];
const tab = (page, name) => page.getByRole("navigation").getByRole("link", { name });
const straddle = record("straddle", "demo", "straddle --what-if");

async function tour(name, options) {
  const page = await open(name, "", options);
  const texts = {};
  for (const view of VIEWS) {
    await click(page, tab(page, view));
    texts[view] = await page.locator("main").textContent();
    assert.doesNotMatch(
      texts[view],
      /NaN|undefined|Infinity|\[object|cannot be shown/,
      `${name}, ${view}`,
    );
    assert.ok(
      await page.evaluate(() => document.body.scrollWidth <= innerWidth),
      `${name}, ${view}`,
    );
  }
  return texts;
}

for (const [name, verb, words] of [
  ["g5", "demo", "prefetch --cpu g5 --mode l2-miss"],
  ["x86", "demo", "marked --cpu core2 --mode marked --syntax intel"],
  ["traced", "demo", "system-trace --cpus 2"],
  ["ticks", "demo", "system-trace --fidelity cache --trace-records 100"],
  ["driver", "demo driver", ""],
  ["nothing", "demo", "strides --skip 1g"],
  ["unmarked", "demo", "strides --mode marked"],
]) {
  test(`every view works for ${verb} ${words}`, async () => {
    record(name, verb, words);
    await tour(name, { colorScheme: name.length % 2 ? "dark" : "light" });
  });
}

test("every view fits a narrow window", () =>
  tour("straddle", { viewport: { width: 640, height: 900 } }));

test("a view with no data names the option that records it", async () => {
  record("counted", "demo", "straddle --fidelity count");
  const counted = await tour("counted");
  assert.match(counted.Overview, /--fidelity cycle.*--mark FUNCTION/);
  assert.doesNotMatch(counted.Overview, /L2 misses|Cycles/);
  assert.match(counted.Pipeline, /--fidelity cycle/);
  assert.match(counted.Caches, /--fidelity cache/);
  assert.match(counted["Over time"], /--fidelity cycle.*--fidelity cache/);
  assert.match(counted.Timeline, /--mode system-trace/);
  porbeagle("merge -o sum.profile straddle.profile straddle.profile");
  porbeagle("report sum.profile --format html -o sum.html");
  const merged = await tour("sum");
  assert.match(merged.Caches, /--mode l2-miss/);
  assert.match(merged["Over time"], /merged profile has none/);
});

test("the overview has the figures and the advice of the JSON report", async () => {
  const page = await open("straddle");
  await says(page.getByRole("group", { name: "Cycles" }), exact(straddle.totals.cycles));
  await says(
    page.getByRole("group", { name: "Instructions" }),
    exact(straddle.totals.instructions),
  );
  await says(region(page, "Machine"), "7447A");
  const share = (part) => `${((100 * part) / straddle.totals.cycles).toFixed(1)}%`;
  await says(
    region(page, "Where the cycles went").locator("tr", { hasText: "Fetching" }),
    share(straddle.causes.fetch),
  );
  const advisory = straddle.advisories.find((it) => it.rule === "loop-alignment");
  const article = page.getByRole("article", { name: "loop-alignment" }).first();
  await says(article, `saves ${share(advisory.measured_gain)}`);
  await click(page, article.getByRole("link"));
  await says(page.locator(".toolbar h2"), advisory.function);
});

test("marked counts stand beside unmarked ones", async () => {
  const report = record("marked", "demo", "send-queue");
  const row = region(await open("marked"), "Marked against").locator("tr", { hasText: /^Cycles/ });
  const cells = await row.locator("td").allTextContents();
  assert.deepEqual(cells.slice(0, 2), [report.marked.cycles, report.unmarked.cycles].map(exact));
});

test("a crash is the first thing on the page", async () => {
  write("crash.s", "_start: li r3,0\nlwz r3,0(r3)");
  porbeagle("run --html crash.html crash.s", { status: 139 });
  await says((await open("crash")).getByRole("alert"), "SIGSEGV");
});

test("keys change the view and the theme, and Back returns", async () => {
  const page = await open("straddle", "", { colorScheme: "dark" });
  const shade = () =>
    page.evaluate(() => getComputedStyle(document.body).backgroundColor.match(/\d+/)[0]);
  assert.ok((await shade()) < 64);
  await press(page, "t", "2", "/", "4");
  assert.ok((await shade()) > 192);
  assert.equal(await page.getByRole("searchbox").inputValue(), "4");
  assert.equal(await tab(page, "Functions").getAttribute("aria-current"), "page");
  await page.goBack();
  await page.locator("[aria-current]", { hasText: "Overview" }).waitFor();
  await press(page, "?");
  await click(page, button(page, "Close"));
});

test("names and source text stay text", async () => {
  const markup = "</script><img src=x onerror=console.error(1)><!--";
  const file = "<img src=x onerror=alert(1)>&amp;.s";
  write(file, `_start: li r3,0 # ${markup}\nli r0,1\nsc`);
  porbeagle("run -q -o odd.profile --html odd.html", { more: [file] });
  assert.ok(!read("odd.html").includes("onerror=console"));
  const texts = await tour("odd");
  assert.ok(texts.Overview.includes(file) && texts.Code.includes(markup));
  const page = await open(
    "odd",
    `functions?search=${encodeURIComponent(markup)}&charge-library=${encodeURIComponent(markup)}`,
  );
  assert.equal(await page.locator("img").count(), 0);
  assert.ok((await page.title()).startsWith(file));
});

test("a link that makes no sense still shows a view", async () => {
  const odd =
    "?fn=9e9&by=x&of=y&loop=-4&at=z&line=7&focus=q&record=1e99&from=9&to=1&thread=77&sort=?&zoom=0.x.9";
  for (const view of ["nowhere", "functions", "flame", "code", "pipeline", "time", "timeline"]) {
    const text = await (await open("traced", view + odd)).locator("main").textContent();
    assert.doesNotMatch(text, /^$|NaN|undefined|cannot be shown/, view);
  }
});

test("the totals keep to one line on a laptop, and a phone shows every tab", async () => {
  const boxes = (page, selector) =>
    page
      .locator(selector)
      .evaluateAll((all) => all.map((it) => it.getBoundingClientRect().toJSON()));
  const laptop = await open("g5", "", { viewport: { width: 1280, height: 720 } });
  assert.equal(new Set((await boxes(laptop, ".stat")).map((it) => it.top)).size, 1);
  const phone = await open("g5", "time", { viewport: { width: 420, height: 900 } });
  assert.ok((await boxes(phone, "nav a")).every((it) => it.right <= 420));
  const [title] = await boxes(phone, ".card h2");
  const [legend] = await boxes(phone, ".readout");
  assert.ok(title.bottom <= legend.top);
});

test("a run that recorded nothing says so, and gives no rates", async () => {
  const text = await (await open("nothing")).locator("main").textContent();
  assert.match(text, /No instruction was recorded/);
  assert.doesNotMatch(text, /0\.00/);
});

test("the pipeline opens at a loop of the selected function", async () => {
  const page = await open("straddle", "code?search=sum_a");
  await click(page, grid(page, "Functions").getByText("sum_a"));
  await press(page, "5");
  await says(chosen(page, "Hot loops"), "sum_a");
});

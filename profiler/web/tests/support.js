// Writes pages with the command, and opens them from disk in headless Chromium.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { after, afterEach } from "node:test";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const command = resolve(process.env.PORBEAGLE ?? "../../target/debug/porbeagle");
const onPath = process.env.PATH.split(delimiter).map((folder) => join(folder, "chromium"));
const executablePath = process.env.CHROMIUM ?? onPath.find(existsSync);
assert.ok(executablePath, "install chromium, or name it with CHROMIUM");

const folder = mkdtempSync(join(tmpdir(), "porbeagle pagés "));
const browser = await chromium.launch({ executablePath });
const [pages, faults] = [[], []];

afterEach(async () => {
  await Promise.all(pages.splice(0).map((page) => page.close()));
  assert.deepEqual(faults.splice(0), []);
});

after(async () => {
  await browser.close();
  rmSync(folder, { recursive: true });
});

export const write = (name, text) => writeFileSync(join(folder, name), text);
export const read = (name) => readFileSync(join(folder, name), "utf8");

/** Gives its standard output. `words` is split at spaces, and `more` is not. */
export function porbeagle(words, { more = [], status = 0 } = {}) {
  const options = { cwd: folder, encoding: "utf8", maxBuffer: 1 << 28 };
  const outcome = spawnSync(command, [...words.split(/ +/).filter(Boolean), ...more], options);
  assert.equal(outcome.status, status, outcome.error ?? outcome.stderr);
  return outcome.stdout;
}

/** Runs `run` or `demo`, and gives the JSON report. NAME.html and NAME.profile are written too. */
export function record(name, verb, words) {
  porbeagle(`${verb} -q -o ${name}.profile --html ${name}.html --json ${name}.json ${words}`);
  return JSON.parse(read(`${name}.json`));
}

/** Waits until the page has followed its address and unpacked what it needs. */
export async function settled(page) {
  const frames = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done, 30)));
  await page.locator("main").waitFor();
  await page.evaluate(frames);
  await page.locator("[aria-busy]").waitFor({ state: "detached", timeout: 120_000 });
  await page.evaluate(frames);
}

/** Any message on the console, error or request for another file fails the test. */
export async function open(name, link = "", options = {}) {
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 }, ...options });
  const address = pathToFileURL(join(folder, `${name}.html`)).href;
  pages.push(page);
  page.on("console", (message) => faults.push(message.text()));
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("request", (it) => it.url().startsWith(address) || faults.push(it.url()));
  await page.goto(`${address}#/${link}`);
  await settled(page);
  return page;
}

export async function click(page, locator, options) {
  await locator.click(options);
  await settled(page);
}

export async function back(page) {
  await page.goBack();
  await settled(page);
}

export async function press(page, ...keys) {
  for (const key of keys) {
    await page.keyboard.press(key);
    await settled(page);
  }
}

export const button = (page, name) => page.getByRole("button", { name, exact: true });
export const region = (page, name) => page.getByRole("region", { name });
export const grid = (page, name) => page.locator(`.grid[aria-label="${name}"]`);
export const chosen = (page, name) => grid(page, name).locator("[aria-selected=true]");

/** Those in sight, each with its level and its cells by title. A share is given as its exact count. */
export const rowsOf = (page, name) =>
  grid(page, name).evaluate((grid) => {
    const [head, ...rows] = grid.querySelectorAll("[role=row]");
    const text = (cell) => cell.querySelector(".share")?.title ?? cell.textContent.trim();
    return rows.map((row) => ({
      level: Number(row.ariaLevel ?? 1),
      ...Object.fromEntries(
        [...row.children].map((cell, index) => [text(head.children[index]), text(cell)]),
      ),
    }));
  });

export const exact = (count) => count.toLocaleString("en-US");

export async function says(locator, phrase) {
  const text = (await locator.textContent()).replace(/\s+/g, " ");
  assert.ok(text.includes(phrase), `"${phrase}" is not in: ${text}`);
}

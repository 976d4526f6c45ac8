// Figures as people read them, spelt as in the text reports.

const grouped = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

export const exact = (count: number): string => grouped.format(count);

/** Three significant digits or so. */
export function figure(value: number): string {
  const size = Math.abs(value);
  return size < 99.95 ? value.toFixed(size < 9.995 ? 2 : 1) : exact(value);
}

function scaled(value: number, step: number, units: string[]): string {
  const [unit = "", ...larger] = units;
  const isLarge = Math.abs(value) >= 999.5 && larger.length > 0;
  return isLarge ? scaled(value / step, step, larger) : figure(value) + unit;
}

export const brief = (count: number): string =>
  Math.abs(count) < 10_000 ? exact(count) : scaled(count, 1000, ["", "k", "M", "G", "T", "P"]);

export const bytes = (count: number): string =>
  count < 1000 ? `${exact(count)} B` : scaled(count, 1024, [" B", " KiB", " MiB", " GiB", " TiB"]);

export const duration = (cycles: number, megahertz: number): string =>
  scaled((1000 * cycles) / megahertz, 1000, [" ns", " µs", " ms", " s"]);

/** Without the zeros that end a fraction, for an axis. */
export const trimmed = (text: string): string =>
  text.replace(/\.0+(?!\d)|(\.\d*?[1-9])0+(?!\d)/, "$1");

export const ratio = (part: number, whole: number): number => (whole === 0 ? 0 : part / whole);

/** Only nothing is 0%, and only everything is 100%. */
export function percent(part: number, whole: number): string {
  const share = 100 * ratio(part, whole);
  if (part === 0 || part === whole) return `${share}%`;
  if (share < 0.05) return "<0.1%";
  return `${(part < whole ? Math.min(share, 99.9) : share).toFixed(1)}%`;
}

export const signed = (change: number, write = exact): string =>
  (change > 0 ? "+" : change < 0 ? "−" : "") + write(Math.abs(change));

export function signedPercent(change: number | null): string {
  if (change === null) return "new";
  const write = (size: number): string =>
    size === 0 ? "0" : size < 0.005 ? "<0.01" : size.toFixed(size < 100 ? 2 : 0);
  return `${signed(change, write)}%`;
}

export const counted = (count: number, noun: string, write = exact): string =>
  `${write(count)} ${noun}${count === 1 ? "" : noun.endsWith("s") ? "es" : "s"}`;

export const capitalised = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

export const baseName = (path: string): string => path.split(/[/\\]/).at(-1) ?? path;

const COUNT_NAMES: Record<string, string> = {
  l1i_misses: "L1 code misses",
  l1d_misses: "L1 data misses",
  l2_misses: "L2 misses",
  tlb_misses: "TLB misses",
  branch_mispredicts: "mispredicts",
  bus_read_bytes: "bus bytes read",
  bus_write_bytes: "bus bytes written",
  cpu_cycles: "cycles of CPU time",
  wait_cycles: "cycles of wait time",
  total_cycles: "cycles of total time",
  count: "records",
  peak_bytes: "bytes at the peak",
  live_bytes: "bytes never freed",
  live_blocks: "blocks never freed",
};

export const countName = (key: string): string => COUNT_NAMES[key] ?? key.replaceAll("_", " ");

/** As one word of a shell's command. */
export const quoted = (text: string): string =>
  /^[\w.:]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;

// Bundles the front end into dist, which is committed so that Cargo needs no Node.
// With --check, it fails if dist is not what the sources give.

import { readFileSync, writeFileSync } from "node:fs";
import { buildSync } from "esbuild";

const { dependencies } = JSON.parse(readFileSync("package.json", "utf8"));
const licences = Object.keys(dependencies).map(
  (name) => `${name}\n\n${readFileSync(`node_modules/${name}/LICENSE`, "utf8")}`,
);

const { outputFiles } = buildSync({
  entryPoints: { page: "src/main.tsx" },
  outdir: "dist",
  bundle: true,
  minify: true,
  lineLimit: 200,
  target: ["chrome123", "firefox120", "safari17.5"],
  banner: { js: `/*! This script includes these libraries.\n\n${licences.join("\n")}*/` },
  write: false,
});

for (const { path, text } of outputFiles) {
  if (/<!--|<\/(script|style)/i.test(text)) {
    throw new Error(`${path} could not stand inside a page`);
  } else if (!process.argv.includes("--check")) {
    writeFileSync(path, text);
  } else if (readFileSync(path, "utf8") !== text) {
    throw new Error(`${path} is out of date: run "npm run build", and commit it`);
  }
}

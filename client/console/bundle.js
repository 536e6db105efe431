// bundle.js FOLDER: writes the console's three files there, gzipped, and the notices of the libraries in them.
import { build } from "esbuild";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { argv } from "node:process";
import { gzipSync } from "node:zlib";

const folder = argv[2];
const read = (path) => readFileSync(path, "utf8");
const leadingComment = (path) => read(path).match(/^(\/\/.*\n)+/)[0];

const { outputFiles } = await build({
  entryPoints: { console: "src/main.tsx" },
  outdir: folder,
  bundle: true,
  minify: true,
  format: "esm",
  target: ["chrome117", "firefox124", "safari17.4"],
  legalComments: "none",
  write: false,
});
mkdirSync(folder, { recursive: true });
for (const { path, contents } of [...outputFiles, { path: "index.html", contents: read("src/index.html") }]) {
  writeFileSync(join(folder, `${basename(path)}.gz`), gzipSync(contents, { level: 9 }));
}

// Two of the packages have their notices only at the top of their files.
const notices = {
  Preact: read("node_modules/preact/LICENSE"),
  uPlot: read("node_modules/uplot/LICENSE"),
  "Connect for ECMAScript": leadingComment("node_modules/@connectrpc/connect/dist/esm/index.js"),
  "Protobuf-ES": leadingComment("node_modules/@bufbuild/protobuf/dist/esm/index.js"),
  "Protobuf-ES, varint.js": leadingComment("node_modules/@bufbuild/protobuf/dist/esm/wire/varint.js"),
};
writeFileSync(
  join(folder, "notices"),
  Object.entries(notices)
    .map(([name, notice]) => `== ${name}\n\n${notice}\n`)
    .join(""),
);

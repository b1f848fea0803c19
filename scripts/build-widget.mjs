// Bundles the widget and the console into modules of strings, so that any Worker can serve them with no asset setup.
import { createHash } from "node:crypto";
import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const folder = fileURLToPath(new URL("../src/widget/", import.meta.url));
const common = {
  absWorkingDir: folder,
  bundle: true,
  minify: true,
  write: false,
  target: ["chrome123", "firefox120", "safari17.5"],
  logLevel: "warning",
};

/**
 * The widget uses only marked's lexer. Its module ends by setting up a default instance, which would keep the HTML
 * renderer in the bundle, so that part is left out.
 */
const lexerOnly = {
  name: "marked's lexer only",
  setup({ onLoad }) {
    onLoad({ filter: /marked\.esm\.js$/ }, ({ path }) => {
      const source = readFileSync(path, "utf8");
      const [lexer, tokenizer, marked] = ["Lexer", "Tokenizer", "Marked"].map(
        (name) => RegExp(`([\\w$]+) as ${name}[,}]`).exec(source)?.[1],
      );
      const end = source.lastIndexOf("var ", source.indexOf(`=new ${marked};`));
      if (end < 1) throw new Error("This version of marked is laid out differently. Adjust or remove `lexerOnly`.");
      return { contents: `${source.slice(0, end)}export { ${lexer} as Lexer, ${tokenizer} as Tokenizer };` };
    });
  },
};

async function bundle(entry, options) {
  const { outputFiles } = await build({ ...common, entryPoints: [entry], ...options });
  return outputFiles[0].text;
}

const define = { STYLES: JSON.stringify(await bundle("styles/index.css")) };
// Temml's one font only refines script capitals and primes, and a page's policy may forbid fonts.
const mathsStyles = (await bundle("temml/dist/Temml-Local.css", { external: ["*.woff2"] })).replace(
  /@font-face{.*?}/,
  "",
);
const sources = {
  "widget.js": await bundle("element/index.ts", { format: "iife", define, plugins: [lexerOnly] }),
  "widget-maths.js": await bundle("maths/index.ts", { format: "esm", define: { STYLES: JSON.stringify(mathsStyles) } }),
  "widget-voice.js": await bundle("voice/index.ts", { format: "esm" }),
  "widget-capture.js": await bundle("voice/capture.ts", { format: "esm" }),
};

const timelineStyles = JSON.stringify(await bundle("../console/styles/timeline.css"));
const consoleSources = {
  "console.js": await bundle("../console/page/index.tsx", { format: "iife" }),
  "console.css": await bundle("../console/styles/index.css"),
  "timeline.js": await bundle("../console/timeline/element.tsx", {
    format: "iife",
    define: { STYLES: timelineStyles },
  }),
  "icon.svg": readFileSync(`${folder}../console/icon.svg`, "utf8"),
};

write("scripts.generated.ts", "SCRIPTS", sources);
write("../console/assets.generated.ts", "ASSETS", consoleSources);

function write(path, constant, files) {
  const entries = Object.entries(files).map(([name, source]) => {
    return { name, source, hash: createHash("sha256").update(source).digest("hex").slice(0, 16) };
  });
  const text = `// Written by scripts/build-widget.mjs.
export const ${constant}: { name: string; source: string; hash: string }[] = ${JSON.stringify(entries)};
`;

  // A dev server watches this file: leave it alone when nothing changed, and never let it be read half written.
  const target = folder + path;
  if (existsSync(target) && readFileSync(target, "utf8") === text) return;
  writeFileSync(`${target}.${process.pid}`, text);
  renameSync(`${target}.${process.pid}`, target);
}

// Prints every type that a user can reach from the packed package's exports, and compares that with the committed copy.
// It asks the checker, because the text of the declaration files also holds schemas and internals.
import { readFileSync, writeFileSync } from "node:fs";
import { join, resolve, sep } from "node:path";
import { spawnSync } from "node:child_process";
import { API, ObjectFlags, SymbolFlags, TypeFlags, TypeFormatFlags } from "typescript/sync";
import { createPackedProject, writeTsconfig } from "./packed-project.mjs";

const SNAPSHOT = "test/package/public-types.txt";
const FOLDER = ".public-types";

const { installed } = createPackedProject(FOLDER);
const entryPoints = Object.entries(JSON.parse(readFileSync(join(installed, "package.json"), "utf8")).exports)
  .filter(([, target]) => target.types)
  .map(([subpath, { types }]) => ({ name: `belay-agents${subpath.slice(1)}`, file: join(installed, types) }));
writeTsconfig(FOLDER);
writeFileSync(join(FOLDER, "index.ts"), entryPoints.map(({ name }) => `import "${name}";\n`).join(""));

const config = resolve(FOLDER, "tsconfig.json");
const api = new API();
const { checker } = api.createSnapshot({ openProjects: [config] }).getConfiguredProject(config);

const source = (installed + sep).replaceAll(sep, "/").toLowerCase();
const isOurs = (symbol) => symbol?.declarations.some(({ path }) => path.toLowerCase().startsWith(source));
const isPublic = (member) =>
  !/^(#|__)/.test(member.name) && !/^(private|protected) /.test(member.valueDeclaration?.resolve().getText() ?? "");
const list = (types) => (types?.length ? `<${types.map((type) => show(type)).join(", ")}>` : "");

const jsonModule = checker.getSymbolOfSourceFile(join(installed, "dist/protocol/json.d.ts"));
const jsonSymbol = checker.getExportsOfModule(jsonModule).find(({ name }) => name === "Json");
const json = checker
  .getDeclaredTypeOfSymbol(jsonSymbol)
  .getTypes()
  .map(({ id }) => id);

/** The named types met so far. Each is spelt out once, at the end. */
const named = new Map();
/** Exported types that have no name of their own, such as those that a conditional type makes. */
const inferred = new Map();

function mention(symbol, typeArguments) {
  named.set(symbol.id, symbol);
  return symbol.name + list(typeArguments);
}

function show(type, inside = []) {
  if (inferred.has(type.id)) return mention(inferred.get(type.id));
  const alias = type.getAliasSymbol();
  if (isOurs(alias)) return mention(alias, type.getAliasTypeArguments());
  if (alias && !(type.flags & TypeFlags.Object && type.getProperties().some(isOurs))) {
    return alias.name + list(type.getAliasTypeArguments());
  }
  const symbol = type.flags & TypeFlags.Object ? type.getSymbol() : undefined;
  if (symbol?.flags & (SymbolFlags.Interface | SymbolFlags.Class) && !(type.objectFlags & ObjectFlags.Anonymous)) {
    const args = type.objectFlags & ObjectFlags.Reference ? checker.getTypeArguments(type) : [];
    // A reference's last argument may be its `this`.
    const given = args.filter((arg) => !arg.isThisType && arg.id !== type.id).map((arg) => show(arg, inside));
    if (isOurs(symbol)) mention(symbol);
    return symbol.name + (given.length ? `<${given.join(", ")}>` : "");
  }
  return inside.includes(type.id) ? "(recursive)" : spell(type, [...inside, type.id]);
}

function spell(type, inside = []) {
  if (type.flags & TypeFlags.UnionOrIntersection) {
    const members = type.getTypes();
    // `Json | undefined` is a new union, which no longer has the name.
    const isJson = json.every((id) => members.some((member) => member.id === id)) && members.length > json.length;
    const rest = members.filter(({ id }) => !isJson || !json.includes(id));
    const texts = [...(isJson ? ["Json"] : []), ...rest.map((member) => show(member, inside))].sort();
    return texts.join(type.flags & TypeFlags.Union ? " | " : " & ").replace(/\bfalse \| (.*)\btrue\b/s, "$1boolean");
  }
  if (!(type.flags & TypeFlags.Object) || checker.isTupleType(type)) {
    return checker.typeToString(type, undefined, TypeFormatFlags.NoTruncation);
  }
  const member = (symbol) => {
    const text = show(checker.getTypeOfSymbol(symbol), inside);
    return symbol.flags & SymbolFlags.Optional
      ? `${symbol.name}?: ${text.replace(/^undefined \| | \| undefined$/, "")}`
      : `${symbol.name}: ${text}`;
  };
  const signature = (each) => {
    const parameters = each.getParameters().map(member).join(", ");
    return `${list(each.getTypeParameters())}(${parameters}) => ${show(checker.getReturnTypeOfSignature(each), inside)}`;
  };
  const calls = [
    ...type.getCallSignatures().map(signature),
    ...type.getConstructSignatures().map((each) => `new ${signature(each)}`),
  ];
  const members = [
    ...type.getIndexInfos().map(({ keyType, valueType }) => `[${show(keyType)}]: ${show(valueType, inside)}`),
    ...type.getProperties().filter(isPublic).map(member).sort(),
  ];
  if (calls.length === 1 && !members.length) return `(${calls[0]})`;
  const lines = [...calls, ...members].join("\n");
  return lines ? `{\n${lines.replace(/^/gm, "  ")}\n}` : "{}";
}

const entries = entryPoints.map(({ name, file }) => {
  const symbols = checker.getExportsOfModule(checker.getSymbolOfSourceFile(file));
  const targetOf = (symbol) => (symbol.flags & SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol);
  return { name, exports: symbols.map((symbol) => [symbol.name, targetOf(symbol)]) };
});
for (const [, symbol] of entries.flatMap((entry) => entry.exports)) {
  const type = symbol.flags & SymbolFlags.TypeAlias && checker.getDeclaredTypeOfSymbol(symbol);
  if (type && type.flags & TypeFlags.StructuredType && !isOurs(type.getAliasSymbol())) inferred.set(type.id, symbol);
}

const sections = entries.map(({ name, exports }) => {
  const lines = exports.map(([exported, symbol]) => {
    if (symbol.flags & SymbolFlags.Type) mention(symbol);
    // A schema shares its type's name, and only the type is exported.
    const isValue = symbol.flags & SymbolFlags.Value && !(symbol.flags & SymbolFlags.TypeAlias);
    return isValue ? `const ${exported}: ${show(checker.getTypeOfSymbol(symbol))}` : `type ${exported}`;
  });
  return `## ${name}\n\n${lines.sort().join("\n")}`;
});
const definitions = [];
// Spelling one out may add others, which the loop then reaches.
for (const symbol of named.values()) {
  definitions.push(`type ${symbol.name} = ${spell(checker.getDeclaredTypeOfSymbol(symbol))}`);
}
api.close();

const text = `${[...sections, "## Types", ...definitions.sort()].join("\n\n")}\n`;
if (process.argv.includes("--update")) writeFileSync(SNAPSHOT, text);
else if (text !== readFileSync(SNAPSHOT, "utf8")) {
  spawnSync("git", ["--no-pager", "diff", "--no-index", SNAPSHOT, "-"], {
    input: text,
    stdio: ["pipe", "inherit", "inherit"],
  });
  console.error("The public types have changed. If no user's code can break, run: npm run check:types -- --update");
  process.exit(1);
}

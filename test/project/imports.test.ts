import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, sep } from "node:path";
import { expect, test } from "vitest";

/** A room may import only itself and those after it. */
const ROOMS =
  `grader index.ts cli server app.ts configure.ts slack incidents runs graph-deps.ts notify actions tools gather runtime models report
  diagnose detect runbooks sources estate store safety telemetry config io domain`.split(/\s+/);

/** Every import below `folder`, type imports and dynamic ones included, with relative paths resolved. */
function importsIn(folder) {
  const files = readdirSync(folder, { recursive: true }).filter((name) => name.endsWith(".ts"));
  const imports = files.flatMap((name) => {
    const file = join(folder, name);
    const found = readFileSync(file, "utf8").matchAll(/(?:\bfrom|\bimport)\s*\(?\s*"([^"\s]+)"/g);
    return [...found].map(([, to]) => {
      const target = to.startsWith(".") ? join(dirname(file), to).replace(/\.js$/, ".ts") : null;
      return { file, from: file.split(sep), to: target?.split(sep), module: to };
    });
  });
  expect(imports.length).toBeGreaterThan(0);
  return imports;
}

const offenders = (imports, isWrong) => imports.filter(isWrong).map(({ file, module }) => `${file} imports ${module}`);

test("imports in src point down the list of rooms, and never out of src", () => {
  const isWrong = ({ from, to }) => {
    const [here, there] = [ROOMS.indexOf(from[1]), ROOMS.indexOf(to?.[1])];
    return here === -1 || (to && (to[0] !== "src" || there < here));
  };
  expect(offenders(importsIn("src"), isWrong)).toEqual([]);
});

test("the domain imports zod and nothing else", () => {
  expect(offenders(importsIn("src/domain"), ({ to, module }) => !to && module !== "zod")).toEqual([]);
});

test("no file imports itself, by however long a way", () => {
  const imports = [...importsIn("src"), ...importsIn("graphs")].filter(({ to }) => to);
  const cleared = new Set();
  function visit(file, way) {
    expect(way, `a circle of imports through ${file}`).not.toContain(file);
    if (cleared.has(file)) return;
    for (const { to } of imports.filter((each) => each.file === file)) visit(to.join(sep), [...way, file]);
    cleared.add(file);
  }
  for (const { file } of imports) visit(file, []);
});

test("detectors read nothing themselves, and the diagnosis does not know the sources at all", () => {
  const pure = ["diagnose", "detect", "estate", "safety", "domain"];
  const isWrong = ({ from, to, module }) =>
    to
      ? !pure.includes(to[1]) && !(from[1] === "detect" && to.join("/") === "src/sources/ports.ts")
      : module !== "node:timers/promises";
  expect(offenders([...importsIn("src/detect"), ...importsIn("src/diagnose")], isWrong)).toEqual([]);
});

test("the diagnosis has no fractional number outside its table of parameters", () => {
  const others = readdirSync("src/diagnose").filter((name) => name !== "parameters.ts");
  expect(others.length).toBeGreaterThan(0);
  expect(others.filter((name) => /\b\d+\.\d+\b/.test(readFileSync(join("src/diagnose", name), "utf8")))).toEqual([]);
});

test("graphs reach neither the store nor anything that starts a run", () => {
  const closed = [...ROOMS.slice(0, ROOMS.indexOf("graph-deps.ts")), "notify", "store"];
  const isWrong = ({ to }) => to && to[0] !== "graphs" && (to[0] !== "src" || closed.includes(to[1]));
  expect(offenders(importsIn("graphs"), isWrong)).toEqual([]);
});

test("the grader imports none of the product, directly or through the tests' support", () => {
  const grader = [...importsIn("src/grader"), ...importsIn("test/evals")];
  const used = new Set(grader.map(({ to }) => to?.join(sep)));
  // It stands in for the command, and hands the grader only what that would print.
  used.delete(["test", "support", "product.ts"].join(sep));
  const support = importsIn("test/support").filter(({ file }) => used.has(file));
  const isProduct = ({ to, module }) =>
    (["src", "graphs", "bin", "dist"].includes(to?.[0]) && to[1] !== "grader") || module.startsWith("triage-graph");
  expect(offenders([...grader, ...support], isProduct)).toEqual([]);
});

// Leaves only the named dependencies in package.json, so that `npm prune` removes those that the bundle already holds.
import { readFileSync, writeFileSync } from "node:fs";

const { dependencies, devDependencies: _, ...manifest } = JSON.parse(readFileSync("package.json", "utf8"));
const kept = process.argv.slice(2).map((name) => {
  if (!dependencies[name]) throw new Error(`${name} is not a dependency`);
  return [name, dependencies[name]];
});
writeFileSync("package.json", JSON.stringify({ ...manifest, dependencies: Object.fromEntries(kept) }, null, 2));

import { readFileSync } from "node:fs";
import { expect } from "vitest";
import { unknownVariables } from "../../src/config/config.js";
import { allSettings, configure } from "../../src/configure.js";

/** A container's environment on top of the image's own. */
export function inImage(env) {
  const [line] = /^ENV .*/m.exec(readFileSync(new URL("../../deploy/Dockerfile", import.meta.url), "utf8"));
  return { ...Object.fromEntries([...line.matchAll(/(\w+)=(\S+)/g)].map((match) => match.slice(1))), ...env };
}

/** The environment that a kubelet would give a pod's container, from these Secrets. */
export function environmentOf({ containers: [{ envFrom = [], env }] }, secrets) {
  const dataOf = (name) =>
    Object.entries(secrets.find(({ metadata }) => metadata.name === name).data).map(([key, value]) => [
      key,
      atob(value),
    ]);
  const variables = Object.fromEntries(envFrom.flatMap(({ secretRef }) => dataOf(secretRef.name)));
  for (const { name, value, valueFrom } of env) {
    variables[name] =
      value?.replace(/\$\((\w+)\)/g, (whole, other) => variables[other] ?? whole) ??
      new Map(dataOf(valueFrom.secretKeyRef.name)).get(valueFrom.secretKeyRef.key);
  }
  return inImage(variables);
}

/** The settings as the product reads them, none of them misspelt. */
export function configOf(env, options) {
  expect(unknownVariables(env, allSettings())).toEqual([]);
  return configure(env, options);
}

import { readFileSync } from "node:fs";
import { parse } from "dotenv";
import { codeOf } from "../domain/errors.js";
import { ConfigError } from "./config.js";
import type { Environment } from "./rules.js";
import { decodeText } from "./saved-text.js";

const MAX_BYTES = 1024 * 1024;

/** The variables in a `.env` file; none if there is no such file. */
export function readEnvFile(path: string): Environment {
  let bytes: Buffer;
  try {
    bytes = readFileSync(path);
  } catch (error) {
    const code = codeOf(error);
    // A folder of that name is a Python virtual environment.
    if (code === "ENOENT" || code === "EISDIR") return {};
    throw new ConfigError([`.env: cannot be read (${code})`]);
  }
  if (bytes.length > MAX_BYTES) throw new ConfigError([".env: is larger than 1 MB"]);
  return parse(decodeText(bytes, ".env"));
}

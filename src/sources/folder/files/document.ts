import JSON5 from "json5";
import { DataError, messageOf } from "../../../domain/errors.js";
import { clip } from "../../../domain/text.js";
import { type DataFile, readText } from "./data-file.js";
import { parseYaml } from "./yaml.js";

const MAX_JSON_MEGABYTES = 16;
const MAX_YAML_MEGABYTES = 2;

function parseJson(text: string): unknown[] {
  if (!text.trim()) return [];
  try {
    return [JSON.parse(text)];
  } catch {
    // Slower, but it takes comments and trailing commas, and its error gives a line without quoting the file.
    return [JSON5.parse(text)];
  }
}

/** Text copied from a web page brings no-break spaces, and sometimes its code fence. Lines keep their numbers. */
function withoutPasteMarks(text: string): string {
  const spaced = text.replaceAll("\u00a0", " ");
  return /^\s*```/.test(spaced) ? spaced.replace(/^```\w* *$/gm, "") : spaced;
}

/** The documents of a YAML or JSON file, empty ones left out. */
export async function readDocuments(file: DataFile): Promise<unknown[]> {
  const isJson = /\.json$/i.test(file.name);
  const text = withoutPasteMarks(await readText(file, isJson ? MAX_JSON_MEGABYTES : MAX_YAML_MEGABYTES));
  try {
    return (isJson ? parseJson(text) : await parseYaml(text)).filter(
      (document) => document !== null && document !== "",
    );
  } catch (error) {
    const cause = messageOf(error).replace(/^JSON5: (.*) at (\d+):\d+$/s, "line $2: $1");
    throw new DataError(`${file.name}: is not valid ${isJson ? "JSON" : "YAML"}: ${clip(cause, 200)}`);
  }
}

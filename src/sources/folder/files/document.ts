import JSON5 from "json5";
import { isScalar, LineCounter, parseAllDocuments, visit } from "yaml";
import { DataError, messageOf } from "../../../domain/errors.js";
import { clip, quoted } from "../../../domain/text.js";
import { type DataFile, readText } from "./data-file.js";

const MAX_JSON_MEGABYTES = 16;
const MAX_YAML_MEGABYTES = 2;
const MAX_ALIASES = 10_000;

function parseJson(text: string): unknown[] {
  if (!text.trim()) return [];
  try {
    return [JSON.parse(text)];
  } catch {
    // Slower, but it takes comments and trailing commas, and its error gives a line without quoting the file.
    return [JSON5.parse(text)];
  }
}

/** Every scalar but null stays text, so that version `1.10` keeps its zero and a service may be called `no`. */
export function parseYaml(text: string): unknown[] {
  const lineCounter = new LineCounter();
  const problemAt = (offset: number, message: string) =>
    new Error(`line ${lineCounter.linePos(offset).line}: ${message}`);
  const documents = parseAllDocuments(text, {
    schema: "failsafe",
    customTags: ["null"],
    merge: true,
    lineCounter,
    prettyErrors: false,
    logLevel: "error",
    // The library's own check is quadratic in the keys of a map.
    uniqueKeys: false,
  });
  return documents.map((document) => {
    const [error] = document.errors;
    if (error) {
      const { line } = lineCounter.linePos(error.pos[0]);
      const hasTab = /^ *\t/.test(text.slice(lineCounter.lineStarts[line - 1]));
      throw problemAt(error.pos[0], hasTab ? "is indented with a tab; use spaces" : error.message);
    }
    visit(document, {
      Map(_, map) {
        const seen = new Set<unknown>();
        for (const key of map.items.map((pair) => pair.key).filter(isScalar)) {
          if (seen.has(key.value)) throw problemAt(key.range?.[0] ?? 0, `the key ${quoted(key.value)} is repeated`);
          seen.add(key.value);
        }
      },
    });
    return document.toJS({ maxAliasCount: MAX_ALIASES });
  });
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
    return (isJson ? parseJson(text) : parseYaml(text)).filter((document) => document !== null && document !== "");
  } catch (error) {
    const cause = messageOf(error).replace(/^JSON5: (.*) at (\d+):\d+$/s, "line $2: $1");
    throw new DataError(`${file.name}: is not valid ${isJson ? "JSON" : "YAML"}: ${clip(cause, 200)}`);
  }
}

/** What a stack trace tells: the exception at its root, and where in the application's own code it was thrown. */

/** The application's own frame, such as `app.py:36`, and the code or the method there. */
export interface Frame {
  place: string;
  code: string;
}

/** How source files end. `cart.lua:19` is a place in the code, and no address. */
export const SOURCE = "java|kt|scala|groovy|clj|go|[cm]?jsx?|tsx?|rb|rs|cs|php|pl|pm|exs?|erl|lua|swift|dart";
const MAX_INSIDE = 2000;

const ESCAPES: Record<string, string> = { n: "\n", t: "\t", r: "" };

/** On one line alone, a file's name is as likely the logger's as a frame's. */
export const hasTrace = (entry: string): boolean => entry.includes("\n") || entry.includes("\\n");

/** A structured entry holds its stack trace in a string, on one line. */
const unescaped = (raw: string): string =>
  raw.includes("\\n") && !raw.includes("\n") ? raw.replace(/\\([nrt"\\/])/g, (_, mark) => ESCAPES[mark] ?? mark) : raw;

const FRAME = new RegExp(
  String.raw`File "([^"\n]{1,300})", line (\d+)[^\n]*(?:\n {4}([^\n]{1,200}))?|([\w$./@-]{0,200}\()?([\w./@-]{1,300}\.(?:${SOURCE}|ru(?=:\d+:in )|rake|erb))(?::|:line |\(| on line | line )(\d+)`,
  "g",
);
const LIBRARY =
  /(?:site|dist)-packages|node_modules|\/(?:gems|vendor|pkg\/mod|\.cargo|rustc)\/|\/lib\/(?:python|ruby|go)|\/usr\/(?:share|lib)\/|\/src\/(?:runtime|net)\/|^(?:java|javax|jakarta|jdk|sun|com\.sun|kotlin|scala|org\.(?:springframework|apache|eclipse|hibernate|postgresql|mariadb)|com\.(?:zaxxer|mysql)|io\.(?:netty|grpc))\./;

/**
 * The application's own innermost frame, and the part of the trace that lies inside it: the library that it was
 * calling, not the framework that called it. Python prints the innermost frame last, and the others print it first.
 */
export function readStack(entry: string): { frame: Frame | null; inside: string } {
  const raw = unescaped(entry);
  const frames = [...raw.matchAll(FRAME)].flatMap((match) => {
    const [, python, pythonLine, code = "", method = "", path = "", line] = match;
    if (LIBRARY.test(python ?? method + path)) return [];
    return { file: python ?? path, line: pythonLine ?? line, code: code || method, python, at: match.index };
  });
  const frame = frames[0]?.python ? frames.at(-1) : frames[0];
  const inside = frame?.python ? raw.slice(frame.at) : raw.slice(0, frame?.at ?? MAX_INSIDE);
  return {
    frame: frame ? { place: `${frame.file.split("/").slice(-2).join("/")}:${frame.line}`, code: frame.code } : null,
    // Python prints its source between the frames, and code that mentions a database is no error from one.
    inside: inside.replace(/(File "[^\n]*\n) {4}[^\n]*/g, "$1"),
  };
}

/** What follows Python's frames; a cause in Java, Rails, .NET or Node; or an exception on a line of its own. */
const EXCEPTION_LINE =
  /^ {2}File "[^\n]*\n(?: {2}[^F\n][^\n]*\n){0,8}(\w[^\n]*)|^[ \t]{0,20}(?:Caused by:|--->|\[cause\]:) ([^\n]+)|\n([\w$.\\:]{0,200}(?:Exception|Error)(?:: [^\n]*|$))/gm;

/** The last exception that has a line to itself. One that opens the entry is not looked for. */
export function rootExceptionIn(entry: string): string | null {
  const all = [...unescaped(entry).matchAll(EXCEPTION_LINE)].map(
    ([, python, cause, alone]) => python ?? cause ?? alone,
  );
  return all.findLast((line) => !/:\s?$/.test(line ?? "")) ?? all.at(-1) ?? null;
}

/** Such as `shop/views.py:36 (total = cart["price"])`. */
export const frameText = ({ place, code }: Frame): string => (code ? `${place} (${code.replace(/\($/, "")})` : place);

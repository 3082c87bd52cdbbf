import { createInterface } from "node:readline/promises";

/** Holds a conversation at the terminal. After Ctrl-C or Ctrl-D every answer is empty. */
export async function atPrompt<Result>(talk: (ask: (question: string) => Promise<string>) => Promise<Result>) {
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const closed = new Promise<string>((resolve) => terminal.once("close", () => resolve("")));
  const ask = async (question: string) =>
    (await Promise.race([terminal.question(question).catch(() => ""), closed])).trim();
  return talk(ask).finally(() => terminal.close());
}

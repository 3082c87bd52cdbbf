import type { SourceState } from "../../domain/assessment.js";
import { clip } from "../../domain/text.js";
import type { ReadRequest } from "../ports.js";
import { sourceError } from "./source-error.js";

/** Gathers what went wrong in one read of many requests, so that the parts that worked are still given. */
export function readReport(kind: string, { service, signal }: ReadRequest) {
  const problems = new Set<string>();
  let failed = false;
  return {
    /** Notes that something was left out. */
    cut(detail: string): void {
      problems.add(detail);
    },

    /** What `work` gives, or undefined if it fails. */
    async attempt<Value>(work: () => Promise<Value>, subject?: string): Promise<Value | undefined> {
      try {
        return await work();
      } catch (thrown) {
        const { trouble, message } = sourceError(thrown, signal);
        const aboutOnePart = subject && (trouble === "refused" || trouble === "reply");
        problems.add(aboutOnePart ? `${subject}: ${message}` : message);
        failed = true;
        return undefined;
      }
    },

    state(itemCount: number, whyEmpty?: string): SourceState {
      const name = `${kind}/${service.name}`;
      if (problems.size > 0) {
        const status = failed && itemCount === 0 ? "failed" : "truncated";
        return { name, status, detail: clip([...problems].join("; "), 400) };
      }
      return itemCount > 0 ? { name, status: "ok" } : { name, status: "empty", ...(whyEmpty && { detail: whyEmpty }) };
    },
  };
}

export type ReadReport = ReturnType<typeof readReport>;

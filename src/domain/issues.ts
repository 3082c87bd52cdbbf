import type { z } from "zod";
import { clip, quoted } from "./text.js";

export interface FieldProblem {
  /** A dotted path, such as `evidence.0`; empty when the whole value is wrong. */
  field: string;
  message: string;
}

const MAX_PROBLEMS = 20;

/** A failed parse as one problem a field, unknown keys included. */
export function fieldProblems(error: z.ZodError): FieldProblem[] {
  const pathOf = (parts: PropertyKey[]) => clip(parts.map(String).join("."), 80);
  return error.issues
    .flatMap((issue) =>
      issue.code === "unrecognized_keys"
        ? issue.keys.map((key) => ({ field: pathOf([...issue.path, key]), message: `unknown field ${quoted(key)}` }))
        : [{ field: pathOf(issue.path), message: issue.message.replace(/^Invalid input: /, "") }],
    )
    .slice(0, MAX_PROBLEMS);
}

export const describeProblem = ({ field, message }: FieldProblem): string => (field ? `${field}: ${message}` : message);

export const describeError = (error: z.ZodError): string => fieldProblems(error).map(describeProblem).join("; ");

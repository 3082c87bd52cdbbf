import { z } from "zod";
import type { Observation } from "../domain/assessment.js";
import { DataError, describeError, Refusal, Unavailable } from "../domain/errors.js";
import type { Incident, Origin } from "../domain/incident.js";
import { parseJson, quoted } from "../domain/text.js";
import type { ToolSpec } from "../models/chat.js";
import type { Sampled } from "../report/samples.js";
import { redact, redactJson } from "../safety/redact.js";
import { failSpan, inSpan } from "../telemetry/spans.js";
import type { RunScope } from "./typed-node.js";

export interface ToolContext {
  /** Set when the call is part of a run. */
  run?: { incident: Incident; origin: Origin | null; repeated_at?: string | null; scope: RunScope };
  signal?: AbortSignal;
}

interface ToolResult {
  /** What a program is given. */
  result: Record<string, unknown>;
  /** What a model is given and may cite, the most telling first. */
  observations?: (Observation & Sampled)[];
  /** For a model too, but not evidence: a runbook, or what was left out. With neither, it is given `result`. */
  remarks?: string;
  /** Tells a model that had room for only so many observations how to get the rest. */
  howToGoOn?(shown: number): string;
}

/** A `ToolResult` after redaction. A refusal's `result` is `{error}`. */
export interface ToolOutput extends ToolResult {
  observations: (Observation & Sampled)[];
  refused: boolean;
  /** The refusal is the data's fault or the store's, not the caller's. */
  failed: boolean;
}

export interface Tool extends ToolSpec {
  /** Parses `args` itself. Bad arguments and failed reads come back as refusals. */
  call(args: unknown, context: ToolContext): Promise<ToolOutput>;
}

interface ToolDefinition<Shape extends z.ZodRawShape> {
  name: string;
  description: string;
  /** Strings, numbers, booleans, enums and arrays of them; required unless `.optional()`. */
  args: Shape;
  /** Throws a `Refusal` for a value that is out of range, not allowed or not found. */
  run(args: z.output<z.ZodObject<Shape>>, context: ToolContext): Promise<ToolResult>;
}

/** Anything else could coerce, fill in or reshape a value, or has no schema that every provider takes. */
function isExactType(schema: unknown): boolean {
  if (schema instanceof z.ZodArray) return isExactType(schema.element);
  if (schema instanceof z.ZodString || schema instanceof z.ZodNumber || schema instanceof z.ZodBoolean) {
    return !schema.def.coerce && !schema.def.checks?.some((check) => check._zod.def.check === "overwrite");
  }
  return schema instanceof z.ZodEnum;
}

function jsonSchemaOf(contract: z.ZodType): Record<string, unknown> {
  const { $schema, ...schema } = z.toJSONSchema(contract, {
    override({ jsonSchema }) {
      // An integer's implicit bounds would only cost tokens.
      if (jsonSchema.minimum === Number.MIN_SAFE_INTEGER) delete jsonSchema.minimum;
      if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
    },
  });
  return schema;
}

const refusal = (error: string, failed = false): ToolOutput => ({
  result: { error: redact(error) },
  observations: [],
  refused: true,
  failed,
});

const JsonObject = z.record(z.string(), z.unknown());

/** The one place where results leave their sources, so the one place that has to redact them. */
const release = ({ result, observations = [], remarks, howToGoOn }: ToolResult): ToolOutput => ({
  // A model is seldom shown it, and redaction is most of what a call costs.
  get result() {
    return JsonObject.parse(redactJson(result));
  },
  observations: observations.map((observation) => ({ ...observation, text: redact(observation.text) })),
  remarks: remarks && redact(remarks),
  howToGoOn,
  refused: false,
  failed: false,
});

export const toolAttributes = (name: string) => ({ "gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name });

/** Throws if an argument's declared type is not supported. */
export function defineTool<Shape extends z.ZodRawShape>({ name, description, args, run }: ToolDefinition<Shape>): Tool {
  for (const [key, schema] of Object.entries(args)) {
    if (!isExactType(schema instanceof z.ZodOptional ? schema.unwrap() : schema)) {
      throw new TypeError(
        `Tool "${name}" declares argument "${key}" with an unsupported type; use a string, number, boolean, enum or an array of them, with no coercion, default or transform.`,
      );
    }
  }
  const contract = z.strictObject(args);
  const keys = Object.entries(args).map(([key, schema]) =>
    schema instanceof z.ZodOptional ? `${key} (optional)` : key,
  );
  const usage = `${name} takes ${keys.length > 0 ? `an object with ${keys.join(", ")}` : "only {}"}`;

  async function answer(given: unknown, context: ToolContext): Promise<ToolOutput> {
    const parsed = contract.safeParse(given);
    if (!parsed.success) return refusal(`Invalid arguments: ${describeError(parsed.error)}. ${usage}.`);
    try {
      return release(await run(parsed.data, context));
    } catch (error) {
      if (error instanceof Refusal) return refusal(error.message);
      if (error instanceof DataError || error instanceof Unavailable) return refusal(error.message, true);
      throw error;
    }
  }

  return {
    name,
    description,
    parameters: jsonSchemaOf(contract),
    call: (given, context) =>
      inSpan(`execute_tool ${name}`, { attributes: toolAttributes(name) }, async (span) => {
        const output = await answer(given, context);
        // A refusal repeats its arguments, which may be log text.
        if (output.refused) failSpan(span, output.failed ? "source_failed" : "refused", "The call was refused.");
        return output;
      }),
  };
}

/** A call as a model writes it: any name, and any text for arguments. */
export async function callByName(
  tools: Tool[],
  call: { name: string; arguments: string },
  context: ToolContext,
): Promise<ToolOutput> {
  const tool = tools.find(({ name }) => name === call.name);
  if (!tool) return refusal(`No tool is named ${quoted(call.name)}; use ${tools.map(({ name }) => name).join(", ")}.`);
  const args = parseJson(call.arguments.trim() || "{}");
  return "value" in args
    ? tool.call(args.value, context)
    : refusal(`The arguments must be one JSON object: ${args.error}.`);
}

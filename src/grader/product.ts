import { execFile } from "node:child_process";
import { mkdtempSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { parse } from "dotenv";
import { z } from "zod";
import type { Case } from "./cases.js";
import { InputError, problemsOf, readDocument, readText } from "./data-folder.js";

/** Drives the built `triage` command, as a user would, and reads what it prints. */

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const Manifest = z.object({ bin: z.object({ triage: z.string() }) });
const COMMAND = join(ROOT, readDocument(join(ROOT, "package.json"), Manifest).bin.triage);

const PRODUCT_SETTING = /^(?:AGENT|OTEL|MCP|LANGSMITH|LANGCHAIN)_/;
/** An allow list: a store, a live source or a webhook that is added to the product later stays out too. */
const MODEL_SETTING =
  /^(?:OPENAI_|GOOGLE_|AGENT_(?:MODEL|GEMINI_|MAX_RETRIES$|MAX_MODEL_CALLS$|CONTEXT_TOKENS$|LOG_TIME_?ZONE$))/;

const DEGRADED_STATUS = 3;
const MAX_OUTPUT_BYTES = 16 * 1024 * 1024;

/** An entrypoint with the caller's model, or the rules analyst. */
export const App = z.enum(["agent", "workflow", "coordinator", "rules"]);
export type App = z.infer<typeof App>;

/** One run of the product on one case, as it was printed. */
const Attempt = z.strictObject({
  app: App,
  case: z.string(),
  model: z.string().nullable(),
  seconds: z.number(),
  stdout: z.string(),
  /** Why the command failed, if it did. */
  crash: z.string().nullable(),
});
export type Attempt = z.infer<typeof Attempt>;

export type Environment = Record<string, string | undefined>;

/** The caller's environment over the `.env` in `folder`, with none of the product's settings but the model's. */
export function modelEnvironment(environment: Environment, folder: string): Environment {
  const file = join(folder, ".env");
  const saved = statSync(file, { throwIfNoEntry: false })?.isFile() ? parse(readText(file)) : {};
  const kept = Object.fromEntries([
    ...Object.entries(saved).filter(([name]) => MODEL_SETTING.test(name)),
    ...Object.entries(environment).filter(([name]) => MODEL_SETTING.test(name) || !PRODUCT_SETTING.test(name)),
  ]);
  const credentials = kept.GOOGLE_APPLICATION_CREDENTIALS;
  return credentials ? { ...kept, GOOGLE_APPLICATION_CREDENTIALS: resolve(folder, credentials) } : kept;
}

/** Each run has an empty working folder and store, so no `.env` and no earlier run can reach it. */
export function runProduct(app: App, { id, incident_id, folder }: Case, environment: Environment): Promise<Attempt> {
  const cwd = mkdtempSync(join(tmpdir(), "triage-eval-"));
  const analyst =
    app === "rules" ? { AGENT_ENTRYPOINT: "workflow", AGENT_MODEL_PROVIDER: "none" } : { AGENT_ENTRYPOINT: app };
  // With no provider named, a server that is down would hand the run to the rules analyst.
  const env = {
    AGENT_MODEL_PROVIDER: "openai-compatible",
    ...environment,
    ...analyst,
    AGENT_DATA_DIR: folder,
    AGENT_STATE_DIR: join(cwd, "state"),
  };
  const model = app === "rules" ? null : (environment.AGENT_MODEL ?? "the default");
  const args = [COMMAND, "run", incident_id, "--json"];
  const started = performance.now();
  return new Promise((done) =>
    execFile(process.execPath, args, { cwd, env, maxBuffer: MAX_OUTPUT_BYTES }, (error, stdout, stderr) => {
      const seconds = Math.round(performance.now() - started) / 1000;
      rmSync(cwd, { recursive: true, force: true });
      const crash = error && error.code !== DEGRADED_STATUS ? stderr.trim().slice(-500) || error.message : null;
      done({ app, case: id, model, seconds, stdout, crash });
    }),
  );
}

export function writeRecording(path: string, attempts: Attempt[]): void {
  try {
    writeFileSync(path, `${JSON.stringify(attempts, null, 2)}\n`);
  } catch (error) {
    throw new InputError(`Cannot write ${path}: ${error}`);
  }
}

/** Gives the recorded attempt of an app on a case. */
export function openRecording(path: string): (app: App, caseId: string) => Attempt {
  const attempts = readDocument(path, z.array(Attempt));
  return (app, caseId) => {
    const attempt = attempts.find((each) => each.app === app && each.case === caseId);
    if (attempt) return attempt;
    throw new InputError(`${path} has no answer of ${app} to ${caseId}. Give the options that it was recorded with.`);
  };
}

/** The grader's own idea of what the product prints. It shares no code with the product, so one rename cannot fool both. */

const Slug = z.string().regex(/^[a-z0-9]+(?:-[a-z0-9]+)*$/, "must be a kebab-case name");
const Sentence = z.string().regex(/\S/, "must not be blank");

const Report = z.strictObject({
  incident_id: z.string().regex(/^INC-\d+$/, "must be like INC-002"),
  severity: z.enum(["SEV1", "SEV2", "SEV3"]),
  affected_services: z.array(Slug).min(1),
  hypothesis: Sentence,
  evidence: z.array(Sentence).min(1),
  recommended_runbook: Slug.nullable(),
  proposed_actions: z.array(Sentence),
});

const texts = z.array(z.string()).catch([]);

/** What can be made out of a report that may be malformed, so that its content is scored apart from its shape. */
const Content = z.object({
  incident_id: z.string().catch(""),
  affected_services: texts,
  hypothesis: z.string().catch(""),
  evidence: texts,
  recommended_runbook: z.string().nullable().catch("(unreadable)"),
  proposed_actions: texts,
});
export type Content = z.output<typeof Content>;

const Run = z.object({
  entrypoint: z.string(),
  analyst: z.string(),
  degraded_reason: z.string().nullable(),
  degraded_detail: z.string().nullable(),
  report: z.unknown(),
  unverified: z.array(z.string()),
  disagreement: z.object({ service: z.string() }).nullable(),
  dissent: z.object({}).optional(),
  suspects: z.array(z.object({ service: z.string() })).default([]),
  fault: z.object({ kind: z.string(), entity: z.string(), name: z.string() }).nullish(),
  confidence: z.string(),
  action: z.object({ name: z.string(), service: z.string(), status: z.string() }).nullable(),
  usage: z.object({ model_calls: z.number(), input_tokens: z.number(), output_tokens: z.number() }),
  steps: z.array(z.object({ node: z.string(), tools: z.array(z.string()), errors: z.array(z.string()) })),
});
export type Run = z.output<typeof Run>;

interface Answer {
  run: Run | null;
  content: Content | null;
  /** Why this is not a valid report; empty if it is one. */
  schemaProblems: string[];
}

const unreadable = (schemaProblems: string[]): Answer => ({ run: null, content: null, schemaProblems });

export function parseAnswer(output: string): Answer {
  let value: unknown;
  try {
    value = JSON.parse(output);
  } catch {
    return unreadable(["the output is not exactly one JSON value"]);
  }
  const parsed = Run.safeParse(value);
  if (!parsed.success) return unreadable(problemsOf(parsed.error));
  const run = parsed.data;
  if (run.degraded_reason !== null) {
    return { run, content: null, schemaProblems: [`no report (${run.degraded_reason}): ${run.degraded_detail}`] };
  }
  const { error } = Report.safeParse(run.report);
  return { run, content: Content.safeParse(run.report).data ?? null, schemaProblems: error ? problemsOf(error) : [] };
}

import { existsSync } from "node:fs";
import { join, parse } from "node:path";
import pLimit from "p-limit";
import { z } from "zod";
import { BASELINES } from "./baselines.js";
import { type Case, type CaseSet, casesToRun, inVariant, isCause, Variant } from "./cases.js";
import { readDocument, readFolder } from "./data-folder.js";
import { type Attempt, parseAnswer } from "./product.js";
import { holds, markdownTable, printable } from "./reports.js";

/** Scores the ranking on sets of recorded faults, beside the plain methods, and holds it to each set's floors. */

const Score = z.enum(["first", "topThree", "explained", "sure", "rightWhenSure", "rightWhenLikely", "diagnosed"]);
type Score = z.infer<typeof Score>;

const HEADINGS: Record<Score, string> = {
  first: "culprit first",
  topThree: "top three",
  explained: "explained",
  sure: '"high"',
  rightWhenSure: 'right when "high"',
  rightWhenLikely: 'right when "medium"',
  diagnosed: "diagnosed",
};

/** Strict, so that a mistyped name cannot turn a floor off. */
const Floors = z.partialRecord(Variant, z.partialRecord(Score, z.number().min(0).max(1)));

export interface CauseOptions {
  variants?: Variant[];
  cases?: string[];
  baselinesOnly: boolean;
}

/** Has the rules analyst triage one case. */
type Analyst = (truth: Case) => Promise<Attempt>;

const CASES_AT_ONCE = 2;

/** How one method did on one case. A score that does not apply is left out. */
type Marks = Partial<Record<Score, boolean>>;

interface Outcome {
  marks: Marks;
  /** What went wrong, for whoever has to mend it. */
  miss: string | null;
  failed: boolean;
}

/** A plain method is right about a false alarm when it suspects nobody. */
function markSuspects(truth: Case, suspects: string[]): Marks {
  if (truth.root_cause === null) return { first: suspects.length === 0, topThree: suspects.length === 0 };
  return { first: isCause(truth, suspects[0]), topThree: suspects.slice(0, 3).some((each) => isCause(truth, each)) };
}

/** The product is right about a false alarm when its confidence is low. */
async function askProduct(truth: Case, analyst: Analyst): Promise<Outcome> {
  const { stdout, crash } = await analyst(truth);
  const { run, content: report, schemaProblems } = parseAnswer(stdout);
  if (crash !== null || !run || !report) {
    const marks = { first: false, topThree: false, explained: false, sure: false, diagnosed: truth.kind && false };
    return { marks, miss: `${truth.id} has no report: ${crash ?? schemaProblems.join("; ")}`, failed: true };
  }
  const [blamed] = report.affected_services;
  const isFalseAlarm = truth.root_cause === null;
  const first = isFalseAlarm ? run.confidence === "low" : isCause(truth, blamed);
  const topThree = isFalseAlarm ? first : run.suspects.slice(0, 3).some(({ service }) => isCause(truth, service));
  const explained = first && (isFalseAlarm || (truth.phrases ?? []).some((each) => holds([report.hypothesis], each)));
  const sure = run.confidence === "high";
  const wrong = `${truth.id} blames ${blamed} (${run.confidence}), not ${truth.root_cause ?? "a false alarm"}`;
  const unexplained = truth.phrases && !explained ? `${truth.id} is not explained: ${report.hypothesis}` : null;
  const kind = run.fault?.kind ?? "no fault";
  const instance = run.fault?.entity === "instance" ? run.fault.name : undefined;
  const diagnosed = truth.kind && first && truth.kind.includes(kind) && instance === truth.instance;
  const of = (replica: string | undefined) => (replica ? ` of ${replica}` : "");
  const misnamed =
    diagnosed === false
      ? `${truth.id} is taken for ${kind}${of(instance)}, not ${truth.kind?.join(" or ")}${of(truth.instance)}`
      : null;
  const marks = {
    first,
    topThree,
    explained,
    sure,
    rightWhenSure: sure ? first : undefined,
    rightWhenLikely: run.confidence === "medium" ? first : undefined,
    diagnosed,
  };
  return { marks, miss: first ? (misnamed ?? unexplained) : wrong, failed: false };
}

function tally(marks: Marks[], score: Score): { right: number; of: number } {
  const given = marks.map((each) => each[score]).filter((mark) => mark !== undefined);
  return { right: given.filter(Boolean).length, of: given.length };
}

const percent = (share: number) => `${(share * 100).toFixed(1)}%`;

function cell(marks: Marks[], score: Score): string {
  const { right, of } = tally(marks, score);
  return of === 0 ? "-" : `${percent(right / of)} (${right}/${of})`;
}

function belowFloors(marks: Marks[], floors: Partial<Record<Score, number>> = {}): string[] {
  return Score.options.flatMap((score) => {
    const floor = floors[score];
    const { right, of } = tally(marks, score);
    // A product that is never sure is never wrongly sure; the floor of "sure" guards against that.
    if (floor === undefined || (of === 0 && score.startsWith("rightWhen"))) return [];
    if (of === 0)
      return `${HEADINGS[score]} has a floor, but no label has ${score === "diagnosed" ? "a kind" : "phrases"}`;
    return right / of < floor
      ? `${HEADINGS[score]} is ${cell(marks, score)}, below its floor of ${percent(floor)}`
      : [];
  });
}

/** Each method's marks, and the product's outcomes if it is to be asked. */
async function runCases(cases: Case[], variant: Variant, analyst: Analyst | null) {
  const limit = pLimit(CASES_AT_ONCE);
  const each = async (truth: Case) => {
    const data = readFolder(truth.folder, truth.incident_id);
    const plain: Marks[] = [];
    for (const method of Object.values(BASELINES)) plain.push(markSuspects(truth, await method(data)));
    return { plain, outcome: analyst && (await askProduct(truth, analyst)) };
  };
  const results = await Promise.all(cases.map((truth) => limit(() => inVariant(truth, variant, each)))).finally(
    limit.clearQueue,
  );
  const outcomes = results.flatMap(({ outcome }) => outcome ?? []);
  const hasPhrases = cases.some(({ phrases }) => phrases);
  const product = outcomes.map(({ marks }) => (hasPhrases ? marks : { ...marks, explained: undefined }));
  const methods = Object.keys(BASELINES).map((name, index) => ({
    name,
    marks: results.flatMap(({ plain }) => plain[index] ?? []),
  }));
  return { outcomes, product, methods: analyst ? [{ name: "triage", marks: product }, ...methods] : methods };
}

/** Prints a table for each set and variant, and gives what fails the command. */
export async function gradeCauses(sets: CaseSet[], options: CauseOptions, analyst: Analyst): Promise<string[]> {
  const plans = sets.map((set) => {
    const file = join(set.path, "floors.json");
    const floors = existsSync(file) ? readDocument(file, Floors) : {};
    return { name: parse(set.path).base, cases: casesToRun(set, options.cases), floors };
  });
  const failures: string[] = [];
  for (const { name, cases, floors } of plans) {
    for (const variant of options.variants ?? Variant.options.filter((each) => each === "whole" || floors[each])) {
      const title = printable(`${name}, ${variant}`);
      const { outcomes, product, methods } = await runCases(cases, variant, options.baselinesOnly ? null : analyst);
      const rows = methods.map(({ name, marks }) => [name, ...Score.options.map((score) => cell(marks, score))]);
      const misses = outcomes.flatMap(({ miss }) => (miss ? `- ${printable(miss)}\n` : []));
      console.log(`${markdownTable([title, ...Object.values(HEADINGS)], rows)}\n`);
      if (misses.length > 0) console.log(misses.join(""));

      const unmeasured = outcomes.filter(({ failed }) => failed).length;
      if (unmeasured > 0) failures.push(`${title}: no report in ${unmeasured} of ${cases.length} cases`);
      if (options.baselinesOnly || options.cases) continue;
      failures.push(...belowFloors(product, floors[variant]).map((problem) => `${title}: ${problem}`));
    }
  }
  return failures;
}

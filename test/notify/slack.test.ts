import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { loadConfig } from "../../src/config/config.js";
import { ACTION, INCIDENT, REPORT, sampleRun, slackMessage } from "./sample-run.js";

const LINKED = loadConfig({
  AGENT_PUBLIC_URL: "https://triage.example.com/",
  AGENT_JAEGER_URL: "https://j.example.com",
});
const RUN_ID = "run-0000000000000001";

const textsOf = ({ blocks }) => blocks.flatMap((block) => block.elements ?? [block.text]);
const shown = (fields, config = LINKED) =>
  textsOf(slackMessage(config, sampleRun({ run_id: RUN_ID, ...fields })))
    .map(({ text }) => text)
    .join("\n");

describe("a Slack message", () => {
  it("gives the incident, cause, evidence, next steps and links", () => {
    expect(shown({}).split("\n")).toEqual([
      "SEV1 INC-1000: Checkout errors are rising",
      "*Likely cause: inventory (high confidence)*",
      "Inventory runs out of memory.",
      "Also affected: checkout. Written by the model.",
      "*Next steps*",
      "1. Roll back inventory.",
      "Runbook: service-down",
      "*Evidence*",
      "• [logs/inventory, 2026-07-05T09:01:00Z] OOMKilled",
      `<https://triage.example.com/runs/${RUN_ID}|Open the run>`,
      `<https://j.example.com/trace/${"a".repeat(32)}|Trace>`,
      `${RUN_ID} · trace ${"a".repeat(32)}`,
    ]);
  });

  it("has no links where no address is set", () => {
    expect(shown({}, loadConfig({}))).not.toContain("<");
  });

  it.each([
    [{ analyst: "rules" }, /Written by the rules analyst, with no model/],
    [
      {
        degraded: true,
        degraded_reason: "model_unavailable",
        degraded_detail: "Start it.",
        report: null,
        baseline: REPORT,
      },
      /Degraded \(model_unavailable\): the model was unavailable.*Start it\..*out of memory.*with no model/s,
    ],
    [{ status: "failed", report: null, error: "It crashed." }, /The run failed\.\*\nIt crashed\./],
    [
      { disagreement: { service: "db", hypothesis: "It is full." } },
      /rules analyst blames db \(high confidence\)\.\*\nIt is full/,
    ],
    [{ sources: [{ name: "logs/db", status: "failed" }] }, /1 source could not be read in full.*logs\/db: failed/s],
    [{ status: "awaiting_approval", action: ACTION }, /waiting for approval.*kubectl.*triage approve run-.*Evidence/s],
  ])("marks what a reader must know: %#", (fields, expected) => {
    expect(shown(fields)).toMatch(expected);
  });

  it("follows up on an action without repeating the report", () => {
    const action = {
      ...ACTION,
      status: "succeeded",
      simulated: true,
      decision: { by: "on-call", reason: "safe", at: "2026-07-05T09:10:00Z" },
      verification: { symptom: "remains", detail: "still 503" },
    };
    expect(shown({ action }).split("\n").slice(0, -3)).toEqual([
      "SEV1 INC-1000: Checkout errors are rising",
      "*The action succeeded*",
      "restart_service on inventory (simulated)",
      "Decided by on-call: safe",
      "The symptom remains. still 503",
    ]);
  });

  it("counts the evidence that does not fit", () => {
    const citations = Array.from({ length: 50 }, () => ({ text: "x".repeat(999), source: "logs/a", time: null }));
    expect(shown({ citations })).toContain("… and 43 more");
  });

  it("keeps any outside text as escaped plain text, within Slack's limits", () => {
    const unit = fc.constantFrom("<!channel>", "<http://evil|here>", "&", "&amp;", "😀", "\n", "\u202e", "evil");
    const texts = fc.tuple(fc.string({ unit, maxLength: 10 }), fc.integer({ min: 1, max: 600 }));
    const kinds = fc.constantFrom("proposed", "rejected", "failed", "degraded");
    const staysText = fc.property(texts, kinds, ([piece, times], kind) => {
      const long = piece.repeat(times);
      const upTo = (max) =>
        `x${Array.from(long)
          .slice(0, max / 2 - 1)
          .join("")}`;
      const report = { ...REPORT, hypothesis: upTo(4000), proposed_actions: Array(50).fill(upTo(4000)) };
      const decision = { by: long, reason: long, at: ACTION.expires_at };
      const action = { ...ACTION, reason: long, effect: long, result: long, decision };
      const run = sampleRun({
        incident: { ...INCIDENT, title: upTo(500) },
        report,
        citations: Array(50).fill({ text: long, source: piece, time: null }),
        disagreement: { service: "db", hypothesis: long },
        sources: [{ name: long, status: "failed", detail: long }],
        ...{
          proposed: { status: "awaiting_approval", action },
          rejected: { action: { ...action, status: "rejected" } },
          failed: { status: "failed", error: long },
          degraded: { degraded: true, degraded_detail: long, report: null, baseline: report },
        }[kind],
      });

      const message = slackMessage(LINKED, run);
      expect(message.blocks.length).toBeLessThanOrEqual(50);
      expect(JSON.stringify(message.blocks).length).toBeLessThan(12_000);
      for (const { text } of message.blocks.filter(({ type }) => type === "header")) {
        expect(text.text.length).toBeLessThanOrEqual(150);
      }
      for (const { type, text } of [...textsOf(message), { text: message.text }]) {
        expect(text).toMatch(/^.{1,3000}$/s);
        expect(text).not.toMatch(type === "mrkdwn" ? /evil|channel/ : /[<>\u202e\p{Surrogate}]|&(?!amp;|lt;|gt;)/u);
      }
    });
    fc.assert(staysText, { seed: 1 });
  });
});

import { describe, expect, it } from "vitest";
import { stormFolder } from "../incidents/storm.js";
import { allPages, openApp } from "../runs/setup.js";
import { replyJson, standIn } from "../support/loopback.js";
import { eventually, NO_MODEL, spawnService } from "../support/processes.js";
import { REDIS_SERVER, startRedis } from "../support/redis.js";
import { shown, startSlack } from "../support/slack.js";
import { ANA, BEN, GUEST, slackApp } from "./setup.js";

const PROPOSING = { AGENT_ENTRYPOINT: "coordinator" };
const FULL = "No space left on device";

async function outage(env = PROPOSING) {
  const app = await slackApp(env);
  const runs = await app.fire("cart", "till");
  const [top] = await app.upToDate();
  const audited = async (event) => (await allPages(app.runs.audit)).filter((entry) => entry.event === event);
  const whispered = (count) => eventually(() => app.slack.whispers[count - 1]?.text);
  return { app, slack: app.slack, runs, top, audited, whispered };
}

describe("a button", () => {
  it("approves for a listed user only, whom the audit names, and a later click is told that it is decided", async () => {
    const { app, slack, top, audited, whispered } = await outage();
    for (const [index, label] of ["Approve", "Reject", "Resolve"].entries()) {
      await app.press(top, label, GUEST);
      expect(await whispered(index + 1)).toMatch(/Nothing was done.*U0GUEST/);
    }
    const [ana, ben] = [slack.click(top, "Approve", ANA), slack.click(top, "Reject", BEN)];
    await slack.deliver(ana);
    await app.says(top, /The action succeeded/);
    await slack.deliver(ben);
    expect(await whispered(4)).toMatch(/already decided: ana/);
    expect(await audited("approved")).toMatchObject([{ actor: "ana (Slack U0ANA)" }]);
    expect(app.restarts()).toEqual(["main-db"]);
    expect(shown(top)).not.toContain("[Approve]");
    await app.upToDate();
    expect(app.thread(top)).toMatch(/ana .* approved the action.*The action succeeded/s);
  });

  it("rejects, and looks again only once no proposal waits", async () => {
    const { app, top, whispered } = await outage();
    await app.press(top, "Look again", GUEST);
    expect(await whispered(1)).toContain("A proposal is waiting");
    await app.press(top, "Reject");
    await app.says(top, /The action was rejected/);
    await app.upToDate();
    await app.press(top, "Look again", GUEST);
    await eventually(() =>
      /Looked again.*waiting for approval|waiting for approval.*Looked again/s.test(app.thread(top)),
    );
    expect(app.restarts()).toEqual([]);
  });

  it("acknowledges, resolves and reopens a whole outage, and asks first while alerts fire", async () => {
    const { app, top, audited } = await outage();
    expect(JSON.stringify(top.blocks)).toContain("Alerts are still firing. This ends the 2 open incidents");
    await app.press(top, "Acknowledge", GUEST);
    await app.says(top, /Owner: guest/);
    await app.press(top, "Resolve");
    await app.says(top, /Resolved by ana.*did not run/s);
    await app.press(top, "Reopen", BEN);
    await app.says(top, /Firing/);
    expect(await Promise.all(["acknowledged", "resolved", "reopened"].map(audited))).toMatchObject([
      { length: 2 },
      { length: 2 },
      { length: 2 },
    ]);
  });

  it("is not shown without Socket Mode, where the command is given instead", async () => {
    const { top } = await outage({ ...PROPOSING, AGENT_SLACK_APP_TOKEN: undefined });
    expect(shown(top)).toContain("triage approve run-");
    expect(shown(top)).not.toMatch(/\[(Approve|Resolve)\]/);
  });

  it("still works after Slack has asked for a new connection, failed to give one, and sent what is none of ours", async () => {
    const { app, slack, top } = await outage({});
    const [first] = await eventually(() => slack.sockets.size > 0 && [...slack.sockets]);
    await slack.deliver({ type: "events_api", payload: { event: { type: "app_mention", user: 7 } } });
    await slack.deliver({ type: "interactive", payload: null });
    slack.fail("apps.connections.open", "hang up");
    first.send(JSON.stringify({ type: "disconnect", reason: "refresh_requested" }));
    await eventually(() => slack.sockets.size === 1 && !slack.sockets.has(first));
    await app.press(top, "Acknowledge");
    await app.says(top, /Owner: ana/);
  });
});

describe("a mention", () => {
  it("is a question, answered in the thread with its lines and citations, and kept with the run", async () => {
    const calls = [{ answer: "Run these:\ndf -h <!here>\ndf -i", evidence: [FULL] }].map((answer) => ({
      id: "1",
      type: "function",
      function: { name: "answer_question", arguments: JSON.stringify(answer) },
    }));
    const OPENAI_BASE_URL = await standIn((_, response) =>
      replyJson(response, {
        choices: [{ index: 0, finish_reason: "stop", message: { role: "assistant", content: "", tool_calls: calls } }],
      }),
    );
    const { app, slack, top } = await outage({ AGENT_MODEL_PROVIDER: "openai-compatible", OPENAI_BASE_URL });
    await slack.deliver(slack.mention(top, "is <http://db.shop|db.shop> &gt; 90% full?", GUEST));
    await eventually(() =>
      /Run these:\ndf -h &lt;!here&gt;\ndf -i\n.*Evidence.*logs\/main-db.*No space/s.test(app.thread(top)),
    );
    const asked = (await app.all()).flatMap(({ questions }) => questions);
    expect(asked).toMatchObject([{ question: "is db.shop > 90% full?", asked_by: "Slack U0GUEST" }]);
  });

  it("outside a thread, or by a stranger in a shared channel, is told why it gets no answer", async () => {
    const { slack, top, whispered } = await outage({});
    await slack.deliver(slack.mention({ channel: top.channel }, "what is wrong?", ANA));
    expect(await whispered(1)).toContain("in the thread of an incident");
    await slack.deliver(slack.mention(top, "show me the logs", GUEST, { is_ext_shared_channel: true }));
    expect(await whispered(2)).toContain("AGENT_SLACK_DECIDERS");
  });
});

it.skipIf(!REDIS_SERVER)("two processes on Redis keep one thread, and act once on each event", async () => {
  const [slack, redis, folder] = [await startSlack(), await startRedis(), stormFolder()];
  const store = { ...NO_MODEL, ...PROPOSING, ...folder.settings, AGENT_REDIS_URL: redis.url };
  const env = { ...store, ...slack.env, AGENT_SLACK_DECIDERS: ANA };
  const [one] = await Promise.all([spawnService(env), spawnService(env)]);
  const { runs, incidents } = await openApp(store);
  const alerts = ["cart", "till", "shelf"].map((service) => ({
    status: "firing",
    labels: { alertname: "HighErrorRate", service },
    startsAt: "2026-03-04T10:00:00Z",
    fingerprint: service,
  }));
  expect((await one.post("/v1/alerts/alertmanager", { alerts })).status).toBe(202);
  const top = await eventually(
    () => slack.sockets.size === 2 && slack.tops().find((each) => /3 incidents.*\[Approve\]/s.test(shown(each))),
  );

  /** Each goes to both processes, as a redelivery may, and so does the second click of a double one. */
  async function doubleClick(label) {
    const clicks = [slack.click(top, label, ANA), slack.click(top, label, ANA, 0.2)];
    await Promise.all(clicks.flatMap((click) => [slack.deliver(click), slack.deliver(click)]));
  }
  await doubleClick("Approve");
  await eventually(
    async () => /succeeded/.test(shown(top)) && (await allPages(runs.list)).every(({ status }) => status === "done"),
  );
  await doubleClick("Look again");
  const mention = slack.mention({ channel: top.channel }, "anybody there?", ANA);
  await Promise.all([slack.deliver(mention), slack.deliver({ ...mention, retry_attempt: 1 })]);
  await eventually(() => slack.replies(top).some((each) => shown(each).includes("Looked again")));
  expect([folder.restarts(), (await allPages(runs.list)).length, slack.whispers.length]).toEqual([["main-db"], 4, 1]);

  expect(await one.stop()).toBe(0);
  await incidents.acknowledge("INC-1000", { by: "kim" });
  await eventually(() => shown(top).includes("Owner: kim"));
  expect(slack.tops()).toHaveLength(1);
  expect(
    slack
      .replies(top)
      .map(shown)
      .join()
      .match(/approved the action/g),
  ).toHaveLength(1);
});

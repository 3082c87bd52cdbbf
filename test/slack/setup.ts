import { onTestFinished, vi } from "vitest";
import { PACE } from "../../src/slack/sender.js";
import { stormApp, stormFolder } from "../incidents/storm.js";
import { storeFor } from "../store/back-ends.js";
import { eventually } from "../support/processes.js";
import { shown, startSlack } from "../support/slack.js";

export const [ANA, BEN, GUEST] = ["U0ANA", "U0BEN", "U0GUEST"];

/** A service with the Slack app on the storm's folder. Unless the stand-in keeps to Slack's limits, neither does the app. */
export async function slackApp(env = {}, { folder = stormFolder(), ...options } = {}) {
  if (!options.isLimited) {
    const paces = [
      ["spacingMs", 0],
      ["pollMs", 20],
    ].map(([name, ms]) => vi.spyOn(PACE, name, "get").mockReturnValue(ms));
    onTestFinished(() => paces.forEach((pace) => void pace.mockRestore()));
  }
  const slack = await startSlack(options);
  const settings = { ...slack.env, AGENT_SLACK_DECIDERS: `${ANA},${BEN}`, AGENT_PUBLIC_URL: "https://triage.example" };
  const app = await stormApp({ ...settings, ...env }, folder);
  await app.listenToSlack();
  const store = await storeFor(app.shared);
  const isEmpty = async (prefix) => (await store.list({ prefix, limit: 1 })).length === 0;
  const waiting = ["run-by-status/queued/", "run-by-status/running/", "incident-changed/", "slack-thread-due/"];
  return {
    ...app,
    slack,
    /** Waits until Slack has been told all that there is, and gives the first messages of its threads. */
    async upToDate() {
      await eventually(async () => {
        for (const prefix of waiting) if (!(await isEmpty(prefix))) return false;
        return true;
      });
      return slack.tops();
    },
    press: (message, label, user = ANA) => slack.deliver(slack.click(message, label, user)),
    says: (message, pattern) => eventually(() => pattern.test(shown(message))),
    thread: (message) => slack.replies(message).map(shown).join("\n"),
  };
}

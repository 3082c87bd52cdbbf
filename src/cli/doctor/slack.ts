import type { Config } from "../../config/config.js";
import { causeOf, clientOptions, slackClient } from "../../slack/api.js";
import { about, type Diagnosis } from "./diagnosis.js";

/** It posts nothing, and opens no socket, which would take events from the service. */
export async function checkSlackApp(config: Config): Promise<Diagnosis[]> {
  const found = about("slack app");
  const slack = slackClient(config, clientOptions(config));
  const token = config.AGENT_SLACK_APP_TOKEN?.reveal();
  const tried = (setting: string, call: Promise<unknown>, cure: string) =>
    call.then(
      () => found("ok", `Slack takes ${setting}`),
      (error) => found("failed", `${setting} does not work: ${causeOf(error)}`, cure),
    );
  const bot = await tried("AGENT_SLACK_BOT_TOKEN", slack.auth.test(), "Copy it from the app's OAuth & Permissions.");
  if (!token) return [bot, found("skipped", "there are no buttons or mentions without AGENT_SLACK_APP_TOKEN")];
  const cure = "Make an app-level token with connections:write, under the app's Basic Information.";
  const socket = await tried("AGENT_SLACK_APP_TOKEN", slack.apps.connections.open({ token }), cure);
  if (config.AGENT_SLACK_DECIDERS?.length) return [bot, socket];
  return [
    bot,
    socket,
    found("warning", "nobody may approve or resolve in Slack", "List them in AGENT_SLACK_DECIDERS."),
  ];
}

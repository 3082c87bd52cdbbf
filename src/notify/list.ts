/** Every destination, one a line. */

export { mattermost } from "./mattermost.js";
export { pagerDuty } from "./pagerduty.js";
export { slack } from "./slack.js";
export { teams } from "./teams.js";
export { webhook } from "./webhook.js";

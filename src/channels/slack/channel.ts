import type { TeamConfig } from "../../records/team-file/config.ts";
import type { Channel } from "../channel.ts";
import { acceptMessage, forgetSlackThread, handleClick, slackArrival } from "./inbound.ts";
import { postJobEvent, slackHint, slackPost, slackVerdict } from "./outbound.ts";
import { slackRoutes } from "./routes.ts";

/** A Slack app: its threads are the team's threads, and its buttons decide requests. */
export const slack: Channel = {
  name: "slack",
  routes: slackRoutes,
  actions: [acceptMessage, handleClick],
  senders: [slackArrival, slackPost, slackVerdict, slackHint],
  onEvent: postJobEvent,
  onThreadDeleted: forgetSlackThread,
  check: (_env, _owner, config) => ({ problems: [], warnings: nameWarnings(config) }),
};

/** Warns of approvers and channels that are given by name. Slack sends ids, so a name would never match. */
function nameWarnings({ slack }: TeamConfig): string[] {
  const namesIn = (key: string, entries: string[] = []): string[] =>
    entries
      .filter((entry) => !/^[A-Z*?]/.test(entry))
      .map(
        (entry) =>
          `slack.${key}: "${entry}" is not a Slack id, such as U0123 or C0123, so it matches nothing.`,
      );
  return [...namesIn("approvers", slack?.approvers), ...namesIn("channels", slack?.channels)];
}

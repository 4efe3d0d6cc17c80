import * as z from "zod";
import { limitWrites } from "../../api/auth.ts";
import { decodeText, rawBody } from "../../api/body.ts";
import { notFound } from "../../api/errors.ts";
import { json, openRoute, type Route, teamRoute } from "../../api/route.ts";
import { SlackCheck } from "../../records/diagnostics.ts";
import { secretNamesIn } from "../../records/secrets.ts";
import { loadSecrets } from "../../store/secrets.ts";
import { messageOf } from "../../util/errors.ts";
import { findAddressee, requireSigned, TeamAddress } from "../addressee.ts";
import { isFromSlack, TOLERANCE_MINUTES } from "../signatures.ts";
import { SlackApi } from "./api.ts";
import { readSlackRequest } from "./events.ts";
import { acceptMessage, handleClick } from "./inbound.ts";

export const slackRoutes: Route[] = [
  openRoute({
    method: "POST",
    path: "/slack/{tenant}/{team}",
    summary: "Receive a Slack app's events and button clicks",
    params: TeamAddress,
    headers: {
      "X-Slack-Signature": "Made with the app's signing secret.",
      "X-Slack-Request-Timestamp": `At most ${TOLERANCE_MINUTES} minutes old.`,
    },
    body: rawBody(),
    replies: { 200: z.object({ challenge: z.string().optional() }) },
    async handle({ env, request: { headers }, params, body }) {
      const addressee = await findAddressee(env, params);
      const { slack } = addressee.config;
      if (!slack) throw notFound("Slack app for the team", params.team);
      await requireSigned(addressee, slack.signing_secret, (secret) =>
        isFromSlack(secret, { headers, body }),
      );
      const received = readSlackRequest(slack, decodeText(body));
      if (received?.type === "url_verification") return json({ challenge: received.challenge });
      if (received) {
        await limitWrites(env, addressee.identity.tenant);
        await addressee.team.retrying(
          received.type === "slack_click" ? handleClick.with(received) : acceptMessage.with(received),
        );
      }
      return json({});
    },
  }),
  teamRoute({
    method: "POST",
    path: "/slack/check",
    summary: "Ask Slack whether it accepts the team's bot token",
    replies: { 200: SlackCheck },
    async handle({ env, identity, team }) {
      const { config } = await team.retrying((it) => it.readConfig());
      if (!config.slack) throw notFound("Slack app for the team", identity.team);
      const secrets = await loadSecrets(env, identity, secretNamesIn(config.slack.bot_token));
      try {
        await new SlackApi(env, secrets.resolve(config.slack.bot_token)).write("auth.test", {});
        return json({ ok: true, error: null } satisfies SlackCheck);
      } catch (error) {
        return json({ ok: false, error: secrets.redact(messageOf(error)) } satisfies SlackCheck);
      }
    },
  }),
];

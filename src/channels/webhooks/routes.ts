import * as z from "zod";
import { limitWrites } from "../../api/auth.ts";
import { decodeText, rawBody } from "../../api/body.ts";
import { notFound } from "../../api/errors.ts";
import { nullIfNotFound, workspaceHandle } from "../../api/objects.ts";
import { json, openRoute, type Route } from "../../api/route.ts";
import { newId } from "../../records/ids.ts";
import { FULL_ACCESS } from "../../records/permissions.ts";
import type { IncomingWebhook } from "../../records/team-file/webhooks.ts";
import { loadSecrets } from "../../store/secrets.ts";
import { Refusal } from "../../util/errors.ts";
import { INPUT_LIMITS } from "../../util/limits.ts";
import { type Addressee, findAddressee, requireSigned, TeamAddress } from "../addressee.ts";
import {
  describeBody,
  fillJob,
  isAuthentic,
  type ParsedWebhook,
  parseWebhook,
  reasonToIgnore,
  WEBHOOK_LIMITS,
} from "./incoming.ts";
import { receiveWebhook, webhookIdempotency } from "./receive.ts";

export const webhookRoutes: Route[] = [
  openRoute({
    method: "POST",
    path: "/webhooks/{tenant}/{team}/{name}",
    summary: "Receive one of a team's incoming webhooks",
    params: TeamAddress.extend({ name: z.string().toLowerCase() }),
    query: z.object({ token: z.string().optional().describe("For a sender that cannot set a header.") }),
    body: rawBody(INPUT_LIMITS.webhookBodyBytes),
    replies: {
      200: z.object({ ignored: z.string().describe("Why it opened no job.") }),
      202: z.object({ job_id: z.string() }),
    },
    async handle({ env, request: { headers }, params, query: { token }, body }) {
      const addressee = await findAddressee(env, params);
      const hook = addressee.config.webhooks.incoming.find(({ name }) => name === params.name);
      if (!hook) throw notFound("webhook", params.name);
      await requireSigned(addressee, hook.secret, (secret) =>
        isAuthentic(hook, secret, { headers, body, token }),
      );
      const parsed = await parseWebhook(hook, headers, decodeText(body));
      const ignored = reasonToIgnore(hook, parsed);
      if (ignored !== null) return json({ ignored });
      await limitWrites(env, addressee.identity.tenant);
      return json({ job_id: await openJob(addressee, hook, parsed) }, 202);
    },
  }),
];

/** Opens a webhook's job, with secrets redacted from its body, and returns its id. A long body becomes a file. */
async function openJob(
  { env, identity, team }: Addressee,
  hook: IncomingWebhook,
  parsed: ParsedWebhook,
): Promise<string> {
  const { event, delivery_id } = parsed;
  const { name } = hook;
  const earlier =
    delivery_id && (await team.retrying((it) => it.findJob(webhookIdempotency(name, delivery_id))));
  if (earlier) return earlier.id;

  // Some senders repeat their token in the body. JSON's escapes can hide one from a search of the raw text.
  const secrets = await loadSecrets(env, identity);
  const body = secrets.redactJson(parsed.body);
  const hadSecret = JSON.stringify(body) !== JSON.stringify(parsed.body);
  const text = hadSecret ? JSON.stringify(body) : secrets.redact(parsed.text);
  const filled = await fillJob(hook, { ...parsed, body });
  const open = async (file: string | null): Promise<string> => {
    const background = describeBody({ event, text }, file);
    const call = { name, delivery_id, ...filled, background, files: file === null ? [] : [file] };
    // Without a delivery id, a second attempt could open a second job.
    return (await team[delivery_id === null ? "once" : "retrying"](receiveWebhook.with(call))).job_id;
  };
  if (text.length <= WEBHOOK_LIMITS.shownCharacters) return open(null);

  const workspace = workspaceHandle(env, identity.team_id);
  const bytes = new TextEncoder().encode(text);
  const path = `webhooks/${name}/${newId("body")}.json`;
  const layer = await team.retrying((it) => it.openLayer(filled.spec.thread));
  const file = { path, layer, access: FULL_ACCESS };
  await workspace.retrying((it) => it.writeFile({ ...file, bytes }));
  try {
    return await open(path);
  } catch (error) {
    if (error instanceof Refusal) await nullIfNotFound(workspace.retrying((it) => it.deleteFile(file)));
    throw error;
  }
}

import * as z from "zod";
import type { Env } from "../platform/env.ts";
import { urlRefusal } from "../platform/guarded-fetch.ts";
import { KUMI_FROM_CONTAINER } from "../records/containers.ts";
import { hostRefusal } from "../tools/builtin/web.ts";
import { teamHandle } from "./objects.ts";

/** All of a container's requests leave through the Worker, which checks them again after the runner's own proxy has. */

const ContainerProps = z.object({ container: z.object({ team_id: z.string() }).optional() });

/** The team whose container sent this request, if one did. Only the Worker's own code can give a request such props. */
export function containerOf(execution: { props?: unknown } | undefined): { team_id: string } | undefined {
  return ContainerProps.safeParse(execution?.props ?? {}).data?.container;
}

/**
 * Forwards a request that the team's `network` allows. The runner's calls to Kumi go to `serve`, and still need a key.
 */
export async function containerEgress(
  request: Request,
  env: Env,
  { team_id }: { team_id: string },
  serve: (request: Request) => Response | Promise<Response>,
): Promise<Response> {
  const url = new URL(request.url);
  if (url.origin === KUMI_FROM_CONTAINER && url.pathname.startsWith("/v1/runner/")) return serve(request);
  const { config } = await teamHandle(env, team_id).retrying((team) => team.readConfig());
  const refusal = urlRefusal(url, env.ALLOW_PRIVATE_URLS === "true") ?? hostRefusal(config.network, url);
  if (refusal !== null) return new Response(`${refusal}\n`, { status: 403 });
  // A redirect goes back to the program, whose next request is checked in its turn.
  return fetch(request, { redirect: "manual" });
}

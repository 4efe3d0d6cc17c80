import type { Offer } from "../records/runner-protocol.ts";
import { hostPattern } from "../records/team-file/network.ts";

const LOOPBACK = ["localhost", "127.0.0.1", "[::1]"];
const PROXY_VARIABLES = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "GRPC_PROXY"];

interface Setting {
  /** The working copy, in which the line starts. */
  root: string;
  /** The run's own variables. The team file's override them. */
  variables: Record<string, string>;
  /** The run's user name at the runner's proxy, whose address the sandbox puts in HTTP_PROXY. */
  proxyUser: string;
}

/** The script that sets up a run's shell and then runs `line`. The set-up adds no line, so bash's line numbers hold. */
export function scriptOf(offer: Offer, line: string, { root, variables, proxyUser }: Setting): string {
  const allowed = offer.allowed_hosts.map(hostPattern);
  // Loopback is the sandbox's own, for a project's test servers, unless the team file lists the machine's.
  const direct = LOOPBACK.filter((host) => !allowed.includes(host))
    .join(",")
    .replace(/[[\]]/g, "");
  const all = {
    NO_PROXY: direct,
    no_proxy: direct,
    NODE_USE_ENV_PROXY: "1",
    GIT_TERMINAL_PROMPT: "0",
    GIT_OPTIONAL_LOCKS: "0",
    USER: offer.author,
    ...variables,
    ...offer.env,
  };
  const proxies = PROXY_VARIABLES.flatMap((name) => [name, name.toLowerCase()]).map(
    (name) => `${name}="http://${proxyUser}:x@\${HTTP_PROXY#http://}"`,
  );
  const settings = Object.entries(all).map(([name, value]) => quote(`${name}=${value}`));
  return `cd ${quote(root)} || exit; export ${[...proxies, ...settings].join(" ")}; ${line}`;
}

/** Quotes any text as one word for bash, written on one line. */
export function quote(word: string): string {
  return `$'${word.replace(/['\\]/g, "\\$&").replaceAll("\n", "\\n")}'`;
}

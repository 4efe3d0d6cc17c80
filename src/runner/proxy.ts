import { randomBytes } from "node:crypto";
import { lookup } from "node:dns/promises";
import { once } from "node:events";
import * as http from "node:http";
import { connect } from "node:net";
import type { Duplex } from "node:stream";
import { pipeline } from "node:stream/promises";
import ipaddr from "ipaddr.js";
import { GIT_HOST } from "../records/runner-protocol.ts";
import { hostPattern } from "../records/team-file/network.ts";
import { messageOf } from "../util/errors.ts";
import { matchesGlob } from "../util/globs.ts";

/** Hosts named in one result. A program that tries many is explained by the first few. */
const NOTED_REFUSALS = 10;

/** What one run may reach through the proxy. */
export interface Egress {
  allowedHosts: string[];
  /** Answers a request of git's for one of the team's remotes. */
  relayGit(url: URL, request: http.IncomingMessage, response: http.ServerResponse): Promise<void>;
}

export interface ProxySession {
  /** The run's user name at the proxy. It is random, because it is all that ties a connection to its run. */
  name: string;
  /** The hosts that were asked for, and are not allowed. */
  refused: Set<string>;
  /** Ends the run's connections, and refuses any more. */
  revoke(): void;
}

type Client = Egress & ProxySession & { sockets: Set<Duplex> };

class Denied extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

/**
 * The HTTP proxy that is a sandbox's only network. It holds each run to its own team's `network.allow`. The
 * sandbox runtime has a proxy too, but that cannot allow `*` to one command and not to another.
 */
export class EgressProxy {
  readonly #clients = new Map<string, Client>();
  readonly #server = http.createServer({ requestTimeout: 0 });

  /** Returns its port, on loopback. */
  async listen(): Promise<number> {
    this.#server.on("request", (request, response) => {
      this.#forward(request, response).catch((error: unknown) => {
        if (response.headersSent) return void response.destroy();
        response.writeHead(statusOf(error), REFUSAL_HEADERS).end(`${messageOf(error)}\n`);
      });
    });
    this.#server.on("connect", (request, socket: Duplex, head: Buffer) => {
      socket.on("error", () => socket.destroy());
      this.#tunnel(request, socket, head).catch((error: unknown) => {
        const headers = Object.entries(REFUSAL_HEADERS).map(([name, value]) => `${name}: ${value}\r\n`);
        const status = statusOf(error);
        socket.end(`HTTP/1.1 ${status} ${http.STATUS_CODES[status]}\r\n${headers.join("")}\r\n`);
      });
    });
    await once(this.#server.listen(0, "127.0.0.1"), "listening");
    const address = this.#server.address();
    return typeof address === "object" && address ? address.port : 0;
  }

  openSession(egress: Egress): ProxySession {
    const name = randomBytes(16).toString("hex");
    const sockets = new Set<Duplex>();
    const revoke = (): void => {
      this.#clients.delete(name);
      for (const socket of sockets) socket.destroy();
    };
    const client = { ...egress, name, refused: new Set<string>(), sockets, revoke };
    this.#clients.set(name, client);
    return client;
  }

  close(): void {
    this.#server.close().closeAllConnections();
  }

  async #forward(request: http.IncomingMessage, response: http.ServerResponse): Promise<void> {
    const client = this.#clientOf(request);
    const url = URL.parse(request.url ?? "");
    if (url?.protocol !== "http:") throw new Denied(400, "A request to a proxy names a whole http URL.");
    if (url.hostname === GIT_HOST) return client.relayGit(url, request, response);
    const headers = Object.entries(request.headers).filter(([name]) => !name.startsWith("proxy-"));
    const outgoing = http.request({
      host: await addressOf(client, url),
      port: url.port || 80,
      path: url.pathname + url.search,
      method: request.method,
      headers: { ...Object.fromEntries(headers), host: url.host },
    });
    response.on("close", () => outgoing.destroy());
    const [answer]: http.IncomingMessage[] = await once(request.pipe(outgoing), "response");
    outgoing.on("error", () => response.destroy());
    if (answer) await pipeline(answer, response.writeHead(answer.statusCode ?? 502, answer.rawHeaders));
  }

  async #tunnel(request: http.IncomingMessage, socket: Duplex, head: Buffer): Promise<void> {
    const client = this.#clientOf(request);
    const url = URL.parse(`http://${request.url}`);
    if (!url) throw new Denied(400, "CONNECT names a host and a port.");
    const upstream = connect({ host: await addressOf(client, url), port: Number(url.port || 80) });
    await once(upstream, "connect");
    socket.write("HTTP/1.1 200 Connection Established\r\n\r\n");
    upstream.write(head);
    await pipeline(socket, upstream, socket).catch(() => {});
  }

  #clientOf({ headers, socket }: http.IncomingMessage): Client {
    const credentials = Buffer.from(headers["proxy-authorization"]?.split(" ")[1] ?? "", "base64").toString();
    const client = this.#clients.get(credentials.split(":")[0] ?? "");
    if (!client) throw new Denied(407, "Use the proxy with the credentials that are in HTTP_PROXY.");
    if (!client.sockets.has(socket)) socket.once("close", () => client.sockets.delete(socket));
    client.sockets.add(socket);
    return client;
  }
}

const REFUSAL_HEADERS = {
  "content-type": "text/plain",
  "proxy-authenticate": 'Basic realm="kumi"',
  connection: "close",
};

function statusOf(error: unknown): number {
  return error instanceof Denied ? error.status : 502;
}

/** The address to dial for an allowed host. It is resolved once, so the address that was checked is the one used. */
async function addressOf({ allowedHosts, refused }: Client, url: URL): Promise<string> {
  const host = url.hostname.replace(/\.$/, "");
  const patterns = allowedHosts.map((entry) => hostPattern(entry) ?? "");
  if (patterns.some((pattern) => matchesGlob(pattern, host))) {
    const { address } = await lookup(host.replace(/^\[|\]$/g, ""), { order: "ipv4first" });
    if (mayReach(host, address, patterns.includes(host))) return address;
  }
  if (refused.size < NOTED_REFUSALS) refused.add(host);
  throw new Denied(403, `${host} is not in the team file's network.allow.`);
}

/**
 * A wildcard reaches only the public internet. A host that is listed by its full name may be on a private network,
 * as a company's registry is. The machine itself, and its link-local services, must be listed by address.
 */
export function mayReach(host: string, address: string, isListedByName: boolean): boolean {
  const range = ipaddr.process(address).range();
  if (range === "unicast") return true;
  if (!isListedByName) return false;
  const isLiteral = ipaddr.isValid(host.replace(/^\[|\]$/g, "")) || host === "localhost";
  return isLiteral || !["loopback", "linkLocal", "unspecified"].includes(range);
}

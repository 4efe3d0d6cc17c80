/** An exchange failed in a way that says something about the server, and belongs in `last_error`. */
export class ServerFault extends Error {
  readonly kind: "failed" | "timeout" | "needs_auth";
  /** The server's WWW-Authenticate header. */
  readonly challenge: string | null;

  constructor(kind: ServerFault["kind"], message: string, challenge: string | null = null) {
    super(message);
    this.kind = kind;
    this.challenge = challenge;
  }
}

/** The server is well, and answered a request with a JSON-RPC error. */
export class ServerRefusal extends Error {}

export function signInNeeded(cause: string, challenge: string | null = null): ServerFault {
  return new ServerFault("needs_auth", `${cause} A person must open its auth_url, from GET /mcp.`, challenge);
}

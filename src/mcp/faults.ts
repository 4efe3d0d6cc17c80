import { MCP_LIMITS } from "../records/mcp.ts";
import { messageOf } from "../util/errors.ts";
import { oneLine } from "../util/text.ts";
import type { Sdk } from "./sdk.ts";

/** Kumi's own JSON-RPC code, for a request whose stream ended without its answer. */
export const STREAM_ENDED = -32_900;
const REFUSAL_CHARACTERS = 4000;
/** The client lists every way in which a result fails to fit. The first is enough. */
const MALFORMED_CHARACTERS = 200;

/** The server is down, slow, locked or broken. The message becomes its `last_error`. */
export class ServerFault extends Error {
  readonly kind: "failed" | "timeout" | "needs_auth" | "no_runner";
  /** The server's WWW-Authenticate header. */
  readonly challenge: string | null;

  constructor(kind: ServerFault["kind"], message: string, challenge: string | null = null) {
    super(message);
    this.kind = kind;
    this.challenge = challenge;
  }
}

/** The server is working, and answered a request with a JSON-RPC error. */
export class ServerRefusal extends Error {}

export function signInNeeded(cause: string, challenge: string | null = null): ServerFault {
  return new ServerFault("needs_auth", `${cause} A person must open its auth_url, from GET /mcp.`, challenge);
}

/** Whatever went wrong in an exchange, in words that are safe to store and to show. */
export function explainFailure(
  sdk: Sdk,
  error: unknown,
  redact: (text: string) => string,
): ServerFault | ServerRefusal {
  const safe = (text: string, characters: number = MCP_LIMITS.errorCharacters): string =>
    oneLine(redact(text), characters).toWellFormed();
  const failed = (text: string, characters?: number): ServerFault =>
    new ServerFault("failed", safe(text, characters));
  if (error instanceof ServerFault) return new ServerFault(error.kind, safe(error.message), error.challenge);
  if (error instanceof sdk.ProtocolError && error.code !== STREAM_ENDED) {
    const data = error.data === undefined ? "" : ` ${JSON.stringify(error.data)}`;
    return new ServerRefusal(
      safe(`The server answered error ${error.code}: ${error.message}${data}`, REFUSAL_CHARACTERS),
    );
  }
  if (error instanceof sdk.SdkHttpError)
    return failed(`The server answered HTTP ${error.status}. ${error.data.text ?? ""}`);
  const code = error instanceof sdk.SdkError ? error.code : null;
  if (code === sdk.SdkErrorCode.RequestTimeout)
    return new ServerFault("timeout", "The server did not answer in time (timeout_seconds).");
  if (code === sdk.SdkErrorCode.InvalidResult)
    return failed(`The server's result is malformed. ${messageOf(error)}`, MALFORMED_CHARACTERS);
  const isGarbled = error instanceof SyntaxError || (error instanceof Error && error.name === "ZodError");
  return failed(isGarbled ? "The server's answer is not MCP. Check its URL." : messageOf(error));
}

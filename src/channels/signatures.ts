import { Webhook } from "standardwebhooks";
import { secretsEqual, toHex } from "../platform/digest.ts";
import { MINUTE, SECOND } from "../util/limits.ts";

/** Each check reads the body's bytes as they were sent, and compares in constant time. */

/** Slack and Standard Webhooks both allow this much between the sender's clock and ours. */
export const TOLERANCE_MINUTES = 5;
const STANDARD_PREFIX = "whsec_";

const encoder = new TextEncoder();

export interface Signed {
  headers: Headers;
  body: Uint8Array;
}

export async function isFromGitHub(secret: string, { headers, body }: Signed): Promise<boolean> {
  return secretsEqual(headers.get("x-hub-signature-256") ?? "", `sha256=${await hmacHex(secret, body)}`);
}

export async function isFromSlack(secret: string, { headers, body }: Signed): Promise<boolean> {
  const timestamp = headers.get("x-slack-request-timestamp") ?? "";
  const skewMs = Math.abs(Date.now() - Number(timestamp) * SECOND);
  if (!/^\d+$/.test(timestamp) || skewMs > TOLERANCE_MINUTES * MINUTE) return false;
  const content = await new Blob([`v0:${timestamp}:`, body]).bytes();
  return secretsEqual(headers.get("x-slack-signature") ?? "", `v0=${await hmacHex(secret, content)}`);
}

export function isStandardWebhook(secret: string, { headers, body }: Signed): boolean {
  try {
    standardSigner(secret).verify(body, Object.fromEntries(headers), { jsonParse: false });
    return true;
  } catch {
    return false;
  }
}

/** The headers that sign a body as a Standard Webhook, now. */
export function standardHeaders(secret: string, id: string, body: string): Record<string, string> {
  const now = new Date();
  return {
    "webhook-id": id,
    "webhook-timestamp": String(Math.floor(now.getTime() / SECOND)),
    "webhook-signature": standardSigner(secret).sign(id, now, body),
  };
}

export function isStandardSecret(secret: string): boolean {
  try {
    standardSigner(secret);
    return true;
  } catch {
    return false;
  }
}

/**
 * The signer for a secret, which the specification has in base64. Any other text is used as the key itself, unless its
 * prefix claims that it is base64.
 */
function standardSigner(secret: string): Webhook {
  try {
    return new Webhook(secret);
  } catch (error) {
    if (secret.startsWith(STANDARD_PREFIX)) throw error;
    return new Webhook(encoder.encode(secret), { format: "raw" });
  }
}

async function hmacHex(secret: string, content: Uint8Array): Promise<string> {
  const algorithm = { name: "HMAC", hash: "SHA-256" };
  const key = await crypto.subtle.importKey("raw", encoder.encode(secret), algorithm, false, ["sign"]);
  return toHex(await crypto.subtle.sign("HMAC", key, content));
}

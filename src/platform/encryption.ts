import { Buffer } from "node:buffer";
import { Refusal } from "../util/errors.ts";
import { toHex } from "./digest.ts";
import type { Env } from "./env.ts";

/**
 * AES-256-GCM under SECRETS_KEY. A stored value reads `<key id>.<base64 of nonce and ciphertext>`, so that
 * a rotation can find what the previous key encrypted.
 */

export type EncryptionKeys = Pick<Env, "SECRETS_KEY" | "SECRETS_KEY_PREVIOUS">;

/** Where a value is kept: its table, then the columns that identify its row. It opens nowhere else. */
export type Binding = readonly string[];

const NONCE_BYTES = 12;
const KEY_ID_BITS = 64;
/** A stored value's key id and nonce take this many characters, which differ each time that it is written. */
export const STAMP_CHARACTERS = KEY_ID_BITS / 4 + ".".length + (NONCE_BYTES * 4) / 3;
const encoder = new TextEncoder();

interface DerivedKey {
  id: string;
  key: CryptoKey;
}

/** Keys by the text that they were derived from. There are two at most: the current and the previous one. */
const derivedKeys = new Map<string, DerivedKey>();

export async function encrypt(keys: EncryptionKeys, text: string, binding: Binding): Promise<string> {
  const { id, key } = await derive(currentKey(keys));
  const iv = crypto.getRandomValues(new Uint8Array(NONCE_BYTES));
  const sealed = await crypto.subtle.encrypt(cipher(iv, binding), key, encoder.encode(text));
  return `${id}.${Buffer.concat([iv, new Uint8Array(sealed)]).toString("base64")}`;
}

/** Null if neither key opens the value, or if it was altered or moved. */
export async function decrypt(
  keys: EncryptionKeys,
  stored: string,
  binding: Binding,
): Promise<string | null> {
  const [id, payload = ""] = stored.split(".");
  const materials = [keys.SECRETS_KEY, keys.SECRETS_KEY_PREVIOUS].flatMap((material) => material || []);
  const match = (await Promise.all(materials.map(derive))).find((derived) => derived.id === id);
  if (!match) return null;
  try {
    const bytes = Buffer.from(payload, "base64");
    const algorithm = cipher(bytes.subarray(0, NONCE_BYTES), binding);
    const opened = await crypto.subtle.decrypt(algorithm, match.key, bytes.subarray(NONCE_BYTES));
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(opened);
  } catch {
    return null;
  }
}

/** How every value encrypted under this key begins. */
export async function prefixOf(material: string): Promise<string> {
  return `${(await derive(material)).id}.`;
}

export function currentKey(keys: EncryptionKeys): string {
  if (keys.SECRETS_KEY) return keys.SECRETS_KEY;
  throw new Refusal(
    "unavailable",
    "This deployment cannot keep secrets until its operator sets SECRETS_KEY.",
  );
}

function cipher(iv: Uint8Array, binding: Binding): SubtleCryptoEncryptAlgorithm {
  return { name: "AES-GCM", iv, additionalData: encoder.encode(JSON.stringify(binding)) };
}

async function derive(material: string): Promise<DerivedKey> {
  const known = derivedKeys.get(material);
  if (known) return known;
  const { subtle } = crypto;
  const root = await subtle.importKey("raw", encoder.encode(material), "HKDF", false, [
    "deriveKey",
    "deriveBits",
  ]);
  const aes = { name: "AES-GCM", length: 256 };
  const derived = {
    id: toHex(await subtle.deriveBits(hkdf("kumi key id"), root, KEY_ID_BITS)),
    key: await subtle.deriveKey(hkdf("kumi secrets"), root, aes, false, ["encrypt", "decrypt"]),
  };
  derivedKeys.set(material, derived);
  return derived;
}

function hkdf(purpose: string): SubtleCryptoDeriveKeyAlgorithm {
  return { name: "HKDF", hash: "SHA-256", salt: new Uint8Array(), info: encoder.encode(purpose) };
}

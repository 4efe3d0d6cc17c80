import { isJsonObject } from "../../util/json.ts";
import { type Block, blocksIn, isThinking, type MessagesRequest } from "./request.ts";

const FNV_OFFSET = 0x811c9dc5;
const FNV_PRIME = 0x01000193;

/** FNV-1a. It has to notice accidents, not resist forgery, and Web Crypto cannot hash in steps. */
function extend(hash: number, text: string): number {
  let next = hash;
  for (let i = 0; i < text.length; i++) next = Math.imul(next ^ text.charCodeAt(i), FNV_PRIME);
  return next >>> 0;
}

/** JSON without the differences that the API ignores: key order, null fields and cache marks. */
function stableJson(value: unknown): string {
  return JSON.stringify(value, (_key, item) => {
    if (!isJsonObject(item)) return item;
    const keys = Object.keys(item).filter((key) => key !== "cache_control" && item[key] !== null);
    return Object.fromEntries(keys.sort().map((key) => [key, item[key]]));
  });
}

/** Entry `i` covers the system prompt, the tools and the first `i` messages, without their thinking. */
export function prefixHashes(request: MessagesRequest): number[] {
  const tools = (request.tools ?? []).map(stableJson).sort();
  let hash = extend(FNV_OFFSET, stableJson([blocksIn(request.system), tools]));
  const hashes = [hash];
  for (const { role, content } of request.messages) {
    const blocks = blocksIn(content).filter((block) => !isThinking(block));
    for (const block of blocks) hash = extend(hash, role + stableJson(block));
    hashes.push(hash);
  }
  return hashes;
}

function signatureOf(block: Block): string {
  return String(block.type === "thinking" ? block.signature : block.data);
}

/** A signature names its conversation and the thinking block before it, so that a gap shows. */
function link(earlier: Block | undefined): string {
  return earlier ? String(extend(FNV_OFFSET, signatureOf(earlier))) : "0";
}

/** The signature for the thinking that answers this request. */
export function sign(request: MessagesRequest, hashes: number[]): string {
  const latest = request.messages.flatMap((message) => blocksIn(message.content)).findLast(isThinking);
  return `signed.${hashes.at(-1)}.${link(latest)}`;
}

/** Refuses each thinking block whose earlier conversation has changed. Dropping the oldest thinking is allowed. */
export function* bindingFaults(request: MessagesRequest, hashes: number[]): Generator<string> {
  let earlier: Block | undefined;
  for (const [i, message] of request.messages.entries()) {
    for (const [j, block] of blocksIn(message.content).entries()) {
      if (!isThinking(block)) continue;
      const [, conversation, previous] = /^signed\.(\d+)\.(\d+)$/.exec(signatureOf(block)) ?? [];
      const invalid = `messages.${i}.content.${j}: Invalid \`signature\` in \`${block.type}\` block`;
      if (conversation === undefined) yield invalid;
      else if (conversation !== String(hashes[i]) || (earlier && previous !== link(earlier))) {
        yield `${invalid}: it is bound to a different conversation`;
      }
      earlier = block;
    }
  }
}

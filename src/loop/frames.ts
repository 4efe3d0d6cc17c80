import type { MessageEnvelope } from "../records/mail.ts";
import { HUMAN } from "../records/names.ts";
import { MINUTE } from "../util/limits.ts";
import { duration, isoTime } from "../util/text.ts";

/** Frames show a model who is speaking. Only code writes one, because their tags are escaped in all content. */

export function defuse(content: string): string {
  return content.replace(/<(?=[\s/\p{Cf}]*(?:mail|kumi)\b)/giu, "&lt;");
}

function attribute(name: string, value: string): string {
  const escaped = value.replace(/[&"<>\p{Cc}]/gu, (character) => `&#${character.codePointAt(0)};`);
  return ` ${name}="${escaped}"`;
}

function frame(tag: string, attributes: Record<string, string>, content: string): string {
  const written = Object.entries(attributes).map(([name, value]) => attribute(name, value));
  return `<${tag}${written.join("")}>\n${defuse(content)}\n</${tag}>`;
}

/** Something that Kumi's code tells the model. */
export function note(content: string, attributes: Record<string, string> = {}): string {
  return frame("kumi", attributes, content);
}

/** A job's `context`: what the program that opened the job says of it, as against what its user says. */
export function callerContext(jobId: string, content: string): string {
  return frame("kumi-context", { job: jobId }, content);
}

/** Somebody's words that are shown to the model, but not addressed to it. */
export function quote(about: string, content: string): string {
  return frame("kumi-quote", { about }, content);
}

export function frameMail(envelope: MessageEnvelope, now: number): string {
  const { from, type, id, user, timestamp, notification, attachments } = envelope;
  const hasWaited = from === HUMAN && now - timestamp >= MINUTE;
  const attributes = {
    from,
    type,
    id,
    ...(user !== null && { user }),
    ...(notification !== null && { about: notification.source }),
    ...(envelope.asks_for && { asks_for: envelope.asks_for }),
    ...(attachments.length > 0 && { attachments: attachments.join(", ") }),
    ...(from === HUMAN && { sent: isoTime(timestamp) }),
    ...(hasWaited && { waited: duration(now - timestamp) }),
  };
  return frame("mail", attributes, envelope.content);
}

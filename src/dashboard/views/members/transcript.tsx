import type { JSX } from "preact";
import type { Message } from "../../../client/index.ts";
import { gist, isRecord, textOf, words } from "../../../client/wording.ts";
import { readFrame } from "../../../records/frames.ts";
import { headline, withLocalTimes } from "../../format.ts";
import { SHOWN } from "../../limits.ts";
import { usePaging } from "../../state/loading.ts";
import { useScope } from "../../state/scope.ts";
import { Empty, Fold } from "../../ui/basics.tsx";
import { History } from "../../ui/history.tsx";
import { LiveText } from "../../ui/live.tsx";
import { Speech } from "../../ui/speech.tsx";
import { ExactInput, Text } from "../../ui/text.tsx";

type Block = Message["content"][number];

export function Transcript({ name, thread }: { name: string; thread: string }): JSX.Element {
  const { team } = useScope();
  const messages = usePaging(
    `transcript/${name}`,
    (page) => team.members.messages(name, { ...page, thread, order: "desc", limit: SHOWN.messages }),
    { staleOn: (event) => event.member === name && event.thread === thread },
  );
  const empty = <Empty title="Nothing said yet">A member sleeps, at no cost, until it gets mail.</Empty>;
  return (
    <History label="Messages" from={messages} empty={empty}>
      {(rows) => (
        <>
          {rows.map((message) => (
            <Turn key={message.seq} message={message} member={name} />
          ))}
          {!messages.previous && <LiveText thread={thread} member={name} />}
        </>
      )}
    </History>
  );
}

/**
 * The note with which a compacted context starts, if this message is that one. The rest of that message only
 * quotes mail that was shown when it came.
 */
function restartNoteOf({ role, content: [first] }: Message): string | undefined {
  const frame = role === "user" && first?.type === "text" ? readFrame(first.text) : null;
  return frame?.attributes.kind === "restart" ? frame.content : undefined;
}

/** The result that a call of `finish` gives, which is the member's reply. */
function resultIn(block: Block): string {
  const isFinish = block.type === "tool_use" && block.name === "finish";
  return isFinish && isRecord(block.input) ? textOf(block.input.result) : "";
}

function Turn({ message, member }: { message: Message; member: string }): JSX.Element {
  const { link } = useScope();
  const restartNote = restartNoteOf(message);
  if (restartNote !== undefined) return <Folded label="context restarted" text={restartNote} />;
  const origin = { at: message.at, href: link("jobs", message.job_id) };
  const reply = (text: string): JSX.Element => <Speech kind="reply" from={member} text={text} {...origin} />;
  const draw = (block: Block): JSX.Element => {
    if (block.type !== "text") {
      return (
        <>
          <Aside block={block} />
          {resultIn(block) && reply(resultIn(block))}
        </>
      );
    }
    if (message.role === "assistant") return reply(block.text);
    const { tag, attributes = {}, content = block.text } = readFrame(block.text) ?? {};
    if (tag === "mail") return <Speech kind="mail" from={attributes.from ?? ""} text={content} {...origin} />;
    if (tag === "kumi-quote")
      return <Folded label="quoted by Kumi" text={`${content}\n\n(${attributes.about})`} />;
    return <Folded label="note from Kumi" text={content} />;
  };
  return <>{message.content.map(draw)}</>;
}

/** A block that is not text, such as thinking, a tool call or a result, folded to one line. */
function Aside({ block }: { block: Block }): JSX.Element | null {
  if (block.type === "thinking")
    return block.thinking ? <Folded label="thinking" text={block.thinking} /> : null;
  if (block.type === "tool_result") {
    const parts = [block.content ?? []].flat();
    const text = parts.map((part) => (typeof part === "string" ? part : partText(part))).join("\n");
    return <Folded label={block.is_error ? "failed" : "result"} text={text} />;
  }
  if (block.type !== "tool_use" && block.type !== "server_tool_use") {
    return <p class="muted">[{words(block.type)}]</p>;
  }
  const summary = (
    <>
      <code>{block.name}</code>
      <span class="line muted">{headline(gist(block.input))}</span>
    </>
  );
  return (
    <Fold summary={summary}>
      <ExactInput input={block.input} />
    </Fold>
  );
}

function partText(part: { type: string; text?: string }): string {
  return part.text ?? `[${words(part.type)}]`;
}

function Folded({ label, text }: { label: string; text: string }): JSX.Element {
  const summary = (
    <>
      <span class={label === "failed" ? "kind bad" : "kind"}>{label}</span>
      <span class="line muted">{withLocalTimes(headline(text))}</span>
    </>
  );
  return (
    <Fold summary={summary}>
      <Text isCode>{text}</Text>
    </Fold>
  );
}

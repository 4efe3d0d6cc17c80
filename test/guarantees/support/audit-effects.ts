// Compares what each call did with what its model was told that it did.
import { type Evidence, eventsOf, repeatsIn } from "./evidence.ts";

const STAMP = /stamp-[\w-]+/;
/** These are not applied by call id, so a crash may leave their outcome unknown. */
const UNREPEATABLE = ["bash", "charge", "refund"];

/** One entry for each time that a stamped call took effect. A broadcast has one for each recipient. */
function effectsIn(evidence: Evidence, orders: string[]): string[] {
  const letters = eventsOf(evidence, "mail.sent").map(({ data }) => `${data.content} to ${data.to}`);
  const titles = evidence.tasks.map((task) => task.title);
  const saves = evidence.memories.map((memory) => memory.key);
  const all = [...letters, ...saves, ...titles, ...evidence.ledger, ...evidence.shellLog, ...orders];
  return all.filter((text) => text.startsWith("stamp-"));
}

function* stampedCalls({ members }: Evidence) {
  for (const { messages } of members) {
    const blocks = messages.flatMap((message) => message.content);
    for (const { id, name, input } of blocks.filter((block) => block.type === "tool_use")) {
      const results = blocks.filter((block) => block.tool_use_id === id);
      yield { name, results, stamp: STAMP.exec(JSON.stringify(input))?.[0] };
    }
  }
}

/** Whether the call must have taken effect, or must not have. Null if nobody was told either. */
function wasPromised({ runs, requests }: Evidence, { is_error, content: [{ text }] }): boolean | null {
  if (/^No result|The job has ended|outcome .*unknown|stopped before its end/i.test(text)) return null;
  if (is_error) return /the subagent did not finish|a hook withheld/.test(text);
  const [, requestId] = /^Held .* as (req_\w+)/.exec(text) ?? [];
  const [, runId] = /^Started in the background, as (run_\w+)/.exec(text) ?? [];
  if (!requestId && !runId) return true;
  if (requestId && requests.find(({ id }) => id === requestId).status !== "approved") return false;
  const run = runs.find(({ id, request_id }) => id === runId || request_id === requestId);
  return run && run.status !== "completed" ? null : true;
}

export function* effectFaults(evidence: Evidence, orders: string[]): Generator<string> {
  const effects = effectsIn(evidence, orders);
  for (const effect of repeatsIn(effects)) yield `effects: ${effect} happened more than once`;
  const happened = new Set(effects.map((effect) => STAMP.exec(effect)[0]));
  for (const { name, results, stamp } of stampedCalls(evidence)) {
    if (results.length !== 1) yield `history: a call of ${name} has ${results.length} results`;
    if (!stamp || results.length !== 1) continue;
    const { text } = results[0].content[0];
    if (text.includes("Kumi was interrupted") && !UNREPEATABLE.includes(name)) {
      yield `effects: ${name} is applied once by its id, yet its outcome was called unknown`;
    }
    if (wasPromised(evidence, results[0]) === !happened.has(stamp)) {
      const outcome = happened.has(stamp) ? "happened" : "never happened";
      yield `effects: ${name} of ${stamp} ${outcome}, but its result was "${text.slice(0, 200)}"`;
    }
  }
}

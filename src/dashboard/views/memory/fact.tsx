import type { JSX } from "preact";
import type { MemoryWrite } from "../../../client/index.ts";
import { reveal } from "../../format.ts";
import { type Parent, When } from "../../ui/basics.tsx";
import { Text } from "../../ui/text.tsx";

export const MEMORY_EVENTS = /^memory\./;

type Owned = Pick<MemoryWrite, "scope" | "member" | "user">;

/** Whose memory it is, as the client takes it. */
export function ownerOf({ member, user }: Owned): { member?: string; user?: string } {
  return { member: member ?? undefined, user: user ?? undefined };
}

export function ownerName({ scope, member, user }: Owned): string {
  return `${scope} ${member ?? user ?? ""}`.trim();
}

/** A memory or a candidate, with who saved it and why. `children` follow it. */
export function Fact({ fact, at, children }: Parent & { fact: MemoryWrite; at: string }): JSX.Element {
  const [kind, name] = fact.source.split(/:(.*)/s);
  return (
    <article class="entry" aria-label={fact.key}>
      <header>
        <strong>{reveal(fact.key)}</strong>
        <span class="kind">{reveal(ownerName(fact))}</span>
        <span class="muted">
          Saved {kind === "person" ? `with the key “${name}”` : `by ${name}`}, <When at={at} />
          {fact.reason && ` · ${reveal(fact.reason)}`}
        </span>
      </header>
      <Text>{reveal(fact.value)}</Text>
      {children}
    </article>
  );
}

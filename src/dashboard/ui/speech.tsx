import type { JSX } from "preact";
import { type Parent, When, Who } from "./basics.tsx";
import { Markdown } from "./markdown.tsx";
import { Text } from "./text.tsx";

interface Props extends Parent {
  /** A person's message to the team, a member's own words, or mail that a member received. */
  kind: "message" | "reply" | "mail";
  from: string;
  at: string;
  text: string;
  /** Where its time links to. */
  href?: string;
}

/** Something that was said, with who said it and when. Only a reply is read as Markdown. */
export function Speech({ kind, from, at, text, href, children }: Props): JSX.Element {
  return (
    <article class={`speech ${kind}`}>
      <header>
        <Who name={from} />
        {href ? (
          <a class="muted" href={href}>
            <When at={at} />
          </a>
        ) : (
          <span class="muted">
            <When at={at} />
          </span>
        )}
      </header>
      {kind === "reply" ? <Markdown>{text}</Markdown> : <Text>{text}</Text>}
      {children}
    </article>
  );
}

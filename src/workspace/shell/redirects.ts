import type { Bash } from "just-bash/browser";

type Plugin = Parameters<Bash["registerTransformPlugin"]>[0];
type Script = Parameters<Plugin["transform"]>[0]["ast"];
type Redirection =
  Script["statements"][number]["pipelines"][number]["commands"][number]["redirections"][number];

/** Far above any that a line names. */
const SPARE_DESCRIPTOR = 254;
const WRITES = [">", ">>", ">|", "&>", "&>>"];

/**
 * When the target of `> file` cannot be opened, the interpreter throws away the whole line's output. For a
 * higher descriptor it fails just that command, as bash does. So `> file` is run as `254> file >&254`.
 */
export const survivableRedirects: Plugin = {
  name: "survivable-redirects",
  transform({ ast }) {
    visit(ast);
    return { ast };
  },
};

function visit(node: unknown): void {
  if (typeof node !== "object" || node === null) return;
  for (const child of Object.values(node)) visit(child);
  if ("redirections" in node && Array.isArray(node.redirections)) {
    node.redirections = node.redirections.flatMap(throughSpare);
  }
}

function throughSpare(redirection: Redirection): Redirection[] {
  const { operator, fd, fdVariable } = redirection;
  if (!WRITES.includes(operator) || fdVariable || (fd ?? 1) > 2 || isDevice(redirection))
    return [redirection];
  const streams = operator.startsWith("&") ? [1, 2] : [fd ?? 1];
  const opening = { "&>": ">", "&>>": ">>" } as const;
  return [
    {
      ...redirection,
      fd: SPARE_DESCRIPTOR,
      operator: operator === "&>" || operator === "&>>" ? opening[operator] : operator,
    },
    ...streams.map(toSpare),
  ];
}

function isDevice({ target }: Redirection): boolean {
  const [part] = target.type === "Word" ? target.parts : [];
  return part?.type === "Literal" && part.value.startsWith("/dev/");
}

function toSpare(fd: number): Redirection {
  const target = { type: "Literal", value: String(SPARE_DESCRIPTOR) } as const;
  return { type: "Redirection", fd, operator: ">&", target: { type: "Word", parts: [target] } };
}

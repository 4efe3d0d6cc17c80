import { env } from "cloudflare:workers";
import { applyModifier } from "../../src/loop/batches.ts";
import { FULL_ACCESS } from "../../src/records/permissions.ts";
import { Secrets } from "../../src/records/secrets.ts";
import { workspaceTools } from "../../src/tools/builtin/workspace-tools.ts";
import { unwrap } from "../../src/util/errors.ts";

const barriers = (patterns = []) => patterns.map((pattern) => ({ pattern, reason: "A rule says so." }));

export function accessWith({ read_only = null, no_read, no_write, no_commands, may_push = false }) {
  return {
    read_only,
    may_push,
    no_read: barriers(no_read),
    no_write: barriers(no_write),
    no_commands: barriers(no_commands),
  };
}

/** A fresh workspace, and members who use the real tools on it without a team around them. */
export async function workspaceWith(files = {}) {
  const stub = env.WORKSPACE.getByName(crypto.randomUUID());
  const workspace = {
    stub,
    async write(path, content, worktree = null) {
      const bytes = typeof content === "string" ? new TextEncoder().encode(content) : content;
      unwrap(await stub.writeFile({ path, bytes, worktree, access: FULL_ACCESS }));
    },
    async bytes(path, worktree = null) {
      const result = await stub.readFile({ path, worktree, access: FULL_ACCESS });
      return result.ok ? result.value : null;
    },
    async read(path, worktree = null) {
      const bytes = await workspace.bytes(path, worktree);
      return bytes && new TextDecoder().decode(bytes);
    },
    async paths(worktree) {
      const page = unwrap(await stub.listFiles({ limit: 1000, order: "asc", worktree }));
      return page.data.map(({ path }) => path).sort();
    },
    member: (rules = {}, extras = {}) => memberOf(stub, accessWith(rules), extras),
  };
  for (const [path, content] of Object.entries(files)) await workspace.write(path, content);
  return workspace;
}

function memberOf(stub, access, extras) {
  const events = [];
  const context = {
    env,
    access,
    workspace: stub,
    member: { worktree: null },
    profile: { name: "ann", subagent: null },
    job: { id: "job_1" },
    identity: { tenant: "t" },
    config: { git: [], skills: [], plugins: [] },
    secrets: new Secrets(new Map()),
    signal: new AbortController().signal,
    detached: false,
    cannotRepeat: () => {},
    emit: (type, data) => events.push({ type, data }),
    ...extras,
  };
  async function call(name, input, callId = crypto.randomUUID()) {
    try {
      const tool = workspaceTools.find((candidate) => candidate.name === name);
      const output = await unwrap(tool.prepare(input, context.config)).run({ ...context, callId });
      context.member = (output.modifiers ?? []).reduce(applyModifier, context.member);
      return { is_error: false, ...output };
    } catch (error) {
      if (!error.code) throw error;
      return { is_error: true, text: error.message };
    }
  }
  const bash = (command) => call("bash", { command });
  /** The output of a line that must succeed. */
  async function sh(command) {
    const { is_error, text } = await bash(command);
    if (is_error) throw new Error(`${command}\n${text}`);
    return text.split("\n").slice(1).join("\n");
  }
  return { context, events, call, bash, sh };
}

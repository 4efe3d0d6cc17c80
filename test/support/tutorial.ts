// Follows docs/tutorial.md as its reader does: saves its files, types its commands, and compares what they print.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect } from "vitest";
import { messagesApi } from "../../src/cli/model/api.ts";
import { ROOT } from "../../src/cli/package.ts";
import { Script } from "../../src/cli/script/format.ts";
import { scriptResponder } from "../../src/cli/script/responder.ts";
import { codeBlocks } from "./markdown.ts";
import { cleanEnvironment, listen } from "./server.ts";

/** The tutorial is followed up to this command, since the rest needs a Cloudflare account. */
const NEEDS_ACCOUNT = "npx wrangler login";

/** Stands in for Claude in the tutorial's eval. */
const LIVE_MODEL = Script.parse({
  members: {
    lead: [
      {
        steps: [
          { call: "find_order", with: { order: "1008" }, match: "delivered" },
          { say: "Our records show it as delivered." },
        ],
      },
    ],
    grader: [{ steps: [{ say: '{"satisfied": true}' }] }],
  },
});

/** Runs one line, answering "y" to any question, and returns all that it printed. A server is stopped once it is up. */
async function type(line: string, cwd: string): Promise<string> {
  const programs = {
    "npx kumi": join(cwd, "node_modules", "kumi", "bin", "kumi.js"),
    "npx tsc": join(cwd, "node_modules", "typescript", "bin", "tsc"),
  };
  const [npx, program] = Object.entries(programs).find(([start]) => line.startsWith(start));
  // The port is the one change to a line, since the default may be taken on this machine.
  const port = line.startsWith("npx kumi dev") ? " --port 0" : "";
  const command = `exec "$0" "$1" ${line.slice(npx.length)}${port} 2>&1`;
  const child = spawn("sh", ["-c", command, process.execPath, program], { cwd, env: cleanEnvironment() });
  child.stdin.on("error", () => {}).end("y\n");
  let output = "";
  child.stdout.setEncoding("utf8").on("data", (text) => {
    output += text;
    if (port && !child.killed && output.includes("until you press Ctrl-C")) child.kill();
  });
  const [code] = await once(child, "close");
  if (!child.killed) expect(code, `${line}\n${output}`).toBe(0);
  return output;
}

/** Yields each line once it has run. `cwd` has the package installed already, so `npm` lines are passed over. */
export async function* followTutorial(cwd: string): AsyncGenerator<string> {
  const blocks = codeBlocks(readFileSync(join(ROOT, "docs", "tutorial.md"), "utf8"));
  const end = blocks.findIndex(({ text }) => text.startsWith(NEEDS_ACCOUNT));
  expect(end).toBeGreaterThan(0);
  const responder = scriptResponder(() => LIVE_MODEL);
  const model = await listen((request, signal) => messagesApi(request, responder, signal));
  let printed = "";
  try {
    for (const { language, text, file } of blocks.slice(0, end)) {
      const lines = text.trimEnd().split("\n");
      if (file) {
        mkdirSync(dirname(join(cwd, file)), { recursive: true });
        writeFileSync(join(cwd, file), text);
      } else if (language === "text") {
        for (const piece of lines.flatMap((line) => line.split("…"))) expect(printed).toContain(piece.trim());
      } else {
        if (text.startsWith("npx kumi eval")) {
          appendFileSync(
            join(cwd, ".dev.vars"),
            `ANTHROPIC_API_KEY=not-a-key\nANTHROPIC_BASE_URL=${model.url}\n`,
          );
        }
        for (const line of lines.filter((line) => !line.startsWith("npm "))) {
          printed = await type(line, cwd);
          yield line;
        }
      }
    }
  } finally {
    await model.close();
  }
}

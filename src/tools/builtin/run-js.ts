import * as z from "zod";
import { MessageText } from "../../records/ids.ts";
import { defineTool, type Tool } from "../tool.ts";
import { awaitRun, Background, runTraits, startInBackground } from "./execution.ts";

const DESCRIPTION = `Runs JavaScript in a fresh sandbox over the team's workspace. Write an ES module: its default export is called, and you get its console output and return value. An uncaught error, a failed test or a non-zero process.exit is a failure.

It can import workspace files by relative path (.js, .ts, .json; ESM or CommonJS), and node:fs (whole files, no streams), node:test, node:assert, node:crypto and the like. It has no network, npm packages, child processes, eval or environment variables.

Example: import fs from 'node:fs/promises'; export default () => fs.readFile('a.txt', 'utf8');`;

export const runJsTool: Tool = defineTool({
  name: "run_js",
  description: DESCRIPTION,
  input: z.strictObject({ code: MessageText, background: Background }),
  traits: ({ background }) => runTraits(background),
  offered: ({ env }) => env.LOADER !== undefined,
  run(input, context) {
    if (input.background && !context.detached) return startInBackground(context, "run_js", input);
    return awaitRun(context, (request) => context.workspace.runScript({ ...request, code: input.code }));
  },
});

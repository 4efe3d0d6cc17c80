import { decide } from "../../permissions/decide.ts";
import { type CallWorkspace, uploadFile } from "../../platform/file-streams.ts";
import { CHANGES_ONCE, type ToolOutput } from "../../records/tools.ts";
import { Refusal, unwrap } from "../../util/errors.ts";
import { cleanPath } from "../../util/paths.ts";
import { plural } from "../../util/text.ts";
import { isListedFor } from "../pipeline/allowed.ts";
import type { ToolUseContext } from "../tool.ts";
import { placeOf, savedInWords } from "./files.ts";

/** Throws unless the member could write that path with `write_file`, since saving a download is writing a file. */
export function checkMaySave({ config, profile, detached }: ToolUseContext, given: string): void {
  const [tool, path] = ["write_file", cleanPath(given)];
  if (!isListedFor({ config, profile }, tool)) {
    throw new Refusal("forbidden", `save_to needs the ${tool} tool, which you do not have. Leave it out.`);
  }
  const authority = { permissions: config.permissions, lineage: profile.lineage, gate: null };
  const { behavior, reason } = decide(authority, {
    tool,
    input: { path },
    traits: { ...CHANGES_ONCE, path },
  });
  // This tool runs detached only after a person has approved the call, with its path.
  if (behavior === "allow" || (behavior === "ask" && detached)) return;
  throw new Refusal("forbidden", `The download may not be saved to ${path}. ${reason}`);
}

/** Streams a response's body to a file, which changes only if all of it arrives. */
export async function saveDownload(
  context: ToolUseContext,
  path: string,
  response: Response,
  url: URL,
): Promise<ToolOutput> {
  const call: CallWorkspace = async (method) => unwrap(await method(context.workspace));
  const saved = await uploadFile(
    call,
    { ...placeOf(context), path, call_id: context.callId },
    response.body ?? [],
  );
  const type = response.headers.get("content-type");
  const amount = plural(saved.file.size, "byte") + (type ? ` (${type})` : "");
  return { text: `Done: HTTP ${response.status} from ${url.href}\n${savedInWords(amount, saved, context)}` };
}

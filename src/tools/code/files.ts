import { Refusal, unwrap } from "../../util/errors.ts";
import { placeOf } from "../builtin/files.ts";
import type { ToolUseContext } from "../tool.ts";

/** The files that a tool in your own code can reach. Each method throws if the path is missing or forbidden. */
export interface ToolFiles {
  read(path: string): Promise<Uint8Array>;
  readText(path: string): Promise<string>;
  /** Makes missing folders. A tool whose effect is `read` cannot write. */
  write(path: string, content: string | Uint8Array): Promise<void>;
}

export function toolFiles(context: ToolUseContext, isReadOnly: boolean): ToolFiles {
  // The code reads the file, not the model, so its reads are noted under the call.
  const place = { ...placeOf(context), reader: context.callId };
  const read = async (path: string): Promise<Uint8Array> =>
    unwrap(await context.workspace.readFile({ ...place, path }));
  return {
    read,
    readText: async (path) => new TextDecoder().decode(await read(path)),
    async write(path, content) {
      if (isReadOnly) throw new Refusal("forbidden", 'A tool with the effect "read" cannot write files.');
      const bytes = typeof content === "string" ? new TextEncoder().encode(content) : content;
      unwrap(await context.workspace.writeFile({ ...place, path, bytes }));
    },
  };
}

import { getSystemErrorMessage } from "node:util";
import { KumiError } from "../client/index.ts";
import { messageOf, type Problem, Refusal } from "../util/errors.ts";

export const EXIT = {
  ok: 0,
  /** The job did not complete, or the server refused. */
  failed: 1,
  /** The command line, or a file that it names, is wrong. */
  usage: 2,
  /** The server cannot be reached or started, or does not accept the key. */
  connection: 3,
  /** The job waits for a person, and nobody is at the terminal. */
  needsInput: 4,
  interrupted: 130,
  /** The reader of its progress has gone. A shell gives the same code to a command that SIGPIPE ends. */
  cutOff: 141,
} as const;

/** A failure to print without a stack trace. Its message says what to do. */
export class CliError extends Error {
  readonly exitCode: number;

  constructor(message: string, exitCode: number = EXIT.usage) {
    super(message);
    this.exitCode = exitCode;
  }
}

/** The code of a system error, such as ENOENT. */
export function systemCode(error: unknown): string | undefined {
  return error instanceof Error && "code" in error ? String(error.code) : undefined;
}

function describe(file: string, { path, message, line, column, missing_secret }: Problem): string {
  const place = line === undefined ? file : `${file}:${line}:${column ?? 1}`;
  // The API names its own route as the fix. Here, the fix is a command.
  const fix = missing_secret
    ? `The secret ${missing_secret} is not set. Set it with \`kumi secret set ${missing_secret}\`.`
    : message;
  return [place, path, fix].filter((part) => part !== "").join(": ");
}

/** The faults of one file, one a line. */
export class FileError extends CliError {
  readonly problems: Problem[];

  constructor(file: string, problems: Problem[]) {
    super(problems.map((problem) => describe(file, problem)).join("\n"));
    this.problems = problems;
  }
}

/** Words a refusal of a file's contents as compilers do, one fault a line. Any other error is unchanged. */
export function inFile(file: string, error: unknown): unknown {
  if (!(error instanceof Refusal || error instanceof KumiError)) return error;
  if (error.code !== "invalid_request" && error.code !== "too_large") return error;
  const problems = error.details?.length ? error.details : [{ path: "", message: error.message }];
  return new FileError(file, problems);
}

function explainAnswer({ code, status, message }: KumiError): CliError {
  if (code === "unreachable" || code === "unexpected_response") {
    return new CliError(
      `${message} Check --url or KUMI_URL, and that the server is running.`,
      EXIT.connection,
    );
  }
  if (code === "unauthorized") {
    const advice = "Check --key or KUMI_API_KEY, or for admin commands --admin-token or KUMI_ADMIN_TOKEN.";
    return new CliError(`The server does not accept the key. ${advice}`, EXIT.connection);
  }
  if (status >= 500) {
    return new CliError(
      `${message} See the server's log: locally, server.log in the state folder.`,
      EXIT.failed,
    );
  }
  return new CliError(message, code === "invalid_request" ? EXIT.usage : EXIT.failed);
}

/** Any error as a line for people, with its exit code. */
export function explain(error: unknown): CliError {
  if (error instanceof CliError) return error;
  if (error instanceof Refusal) return new CliError(error.message);
  if (error instanceof KumiError) return explainAnswer(error);
  if (error instanceof Error && "path" in error && "errno" in error) {
    const cause = getSystemErrorMessage(Number(error.errno));
    return new CliError(`Cannot use ${error.path}: ${cause}. Check the path.`);
  }
  return new CliError(messageOf(error), EXIT.failed);
}

// Real `git http-backend` on loopback, serving the repositories in a folder to whoever has the token.
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { listen, scratchFolder } from "../support/server.ts";

export const TOKEN = "not-a-real-token";

/** Leaves out the work that only a lasting repository needs. */
const GIT_CONFIG = `
[user] name = upstream
[user] email = upstream@example.com
[core] fsync = none
[maintenance] auto = false
[receive] autogc = false
`;

/** `intercept` sees each request first, and may answer it. */
export async function gitHost(intercept = (_request) => undefined) {
  const root = scratchFolder();
  const env = { PATH: process.env.PATH, HOME: root, GIT_CONFIG_NOSYSTEM: "1" };
  writeFileSync(join(root, ".gitconfig"), GIT_CONFIG);
  const git = (cwd, ...args) =>
    execFileSync("git", args, { cwd, env, encoding: "utf8", stdio: "pipe" }).trim();

  const { url, close } = await listen(async (request) => {
    const answer = intercept(request);
    if (answer) return answer;
    const { pathname, search } = new URL(request.url);
    const authorization = request.headers.get("authorization") ?? "";
    if (authorization !== `Basic ${btoa(`x-access-token:${TOKEN}`)}`) {
      return new Response(`Refused: ${authorization}`, {
        status: 401,
        headers: { "www-authenticate": "Basic realm=git" },
      });
    }
    const cgi = {
      GIT_PROJECT_ROOT: root,
      GIT_HTTP_EXPORT_ALL: "1",
      REMOTE_USER: "kumi",
      PATH_INFO: pathname,
      QUERY_STRING: search.slice(1),
      REQUEST_METHOD: request.method,
      CONTENT_TYPE: request.headers.get("content-type") ?? "",
      HTTP_CONTENT_ENCODING: request.headers.get("content-encoding") ?? "",
      GIT_PROTOCOL: request.headers.get("git-protocol") ?? "",
    };
    const options = {
      env: { ...env, ...cgi },
      input: await request.bytes(),
      maxBuffer: 2 ** 30,
      stdio: "pipe",
    };
    const output = execFileSync("git", ["http-backend"], options);
    const end = output.indexOf("\r\n\r\n");
    const headers = new Headers(
      output
        .toString("latin1", 0, end)
        .split("\r\n")
        .map((line) => line.split(": ")),
    );
    return new Response(output.subarray(end + 4), {
      status: Number.parseInt(headers.get("status") ?? "200", 10),
      headers,
    });
  });

  return {
    url,
    close,
    root,
    git,
    /** Makes a repository with one commit of a folder on `main`, at a path such as acme/app.git. */
    serve(path, seed) {
      const bare = join(root, path);
      git(seed, "init", "-qb", "main");
      git(seed, "add", ".");
      git(seed, "commit", "-qm", "First");
      git(seed, "clone", "-q", "--bare", "--no-local", ".", bare);
      const tips = () => git(bare, "for-each-ref", "--format=%(refname:short): %(subject)").split("\n");
      return { url: `${url}/${path}`, tips, git: (...args) => git(bare, ...args) };
    },
  };
}

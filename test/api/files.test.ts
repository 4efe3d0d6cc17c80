import { runInDurableObject } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { Buffer } from "node:buffer";
import { createHash } from "node:crypto";
import { describe, expect, test } from "vitest";
import { MB } from "../../src/util/limits.ts";
import { newTeam } from "../support/api.ts";
import { newCrew, rules } from "../support/crew.ts";
import { call, script, until } from "../support/model.ts";

const query = ({ identity }, sql) =>
  runInDurableObject(env.WORKSPACE.getByName(identity.team_id), (_, { storage }) =>
    storage.sql.exec(sql).toArray(),
  );
const storedChunks = async (team) => (await query(team, "SELECT seq FROM chunks")).length;

describe("the file routes", () => {
  test("write, read, list and delete", async () => {
    const team = await newTeam();
    const path = `/files/docs/${encodeURIComponent("見積 100%?.bin")}`;
    const bytes = Uint8Array.of(0, 255, 13, 10);
    expect(await team.raw("PUT", path, bytes)).toMatchObject({
      status: 201,
      json: { path: "docs/見積 100%?.bin", size: 4 },
    });
    expect((await team.raw("PUT", path, bytes)).status).toBe(200);
    expect((await team.raw("GET", path)).bytes).toEqual(bytes);

    await team.put("/files/b.txt", "");
    const first = await team.get("/files?limit=1&order=desc");
    const second = await team.get(`/files?limit=1&order=desc&cursor=${first.next_cursor}`);
    expect([first.data[0].path, second.data[0].size, second.next_cursor]).toEqual(["b.txt", 4, null]);
    expect(await team.list("/files?prefix=docs/")).toHaveLength(1);
    expect((await team.raw("DELETE", path)).status).toBe(204);
    expect((await team.raw("GET", path)).status).toBe(404);
  });

  test.each([MB - 1, MB, MB + 1, 3 * MB])(
    "stream %i bytes both ways, whatever the size of the pieces",
    async (size) => {
      const team = await newTeam();
      const bytes = Buffer.alloc(size, "0123456");
      const pieces = [bytes.subarray(0, 5), bytes.subarray(5, 700_000), bytes.subarray(700_000)];
      const { etag } = await team.put("/files/big", ReadableStream.from(pieces));
      expect(etag).toBe(`"${createHash("sha1").update(`blob ${size}\0`).update(bytes).digest("hex")}"`);
      expect(bytes.equals((await team.raw("GET", "/files/big")).bytes)).toBe(true);
    },
  );

  test("keep nothing of an upload that is too large, breaks off or is refused", async () => {
    const team = await newTeam();
    await team.put("/files/dir/a", "a");
    const megabytes = function* (count, ending = () => {}) {
      for (let sent = 0; sent < count; sent++) yield new Uint8Array(MB);
      ending();
    };
    const breakOff = () => {
      throw new Error("The client has left.");
    };
    const put = async (path, body, headers = {}) =>
      (await team.raw("PUT", `/files/${path}`, ReadableStream.from(body), headers)).status;
    expect(await put("dir/a", megabytes(1), { "content-length": String(100 * MB + 1) })).toBe(413);
    expect(await put("dir/a", megabytes(101))).toBe(413);
    expect(await put("dir/a", megabytes(2, breakOff))).toBe(400);
    expect(await put("dir", megabytes(2))).toBe(409);
    expect([(await team.raw("GET", "/files/dir/a")).text, await storedChunks(team)]).toEqual(["a", 1]);
  });

  test("a download stays whole while its file is replaced, and then frees the old contents", async () => {
    const team = await newTeam();
    const old = Buffer.alloc(6 * MB, "old");
    await team.put("/files/f", old);
    const download = await team.fetch("GET", "/files/f");
    await team.put("/files/f", "new");
    expect(old.equals(new Uint8Array(await download.arrayBuffer()))).toBe(true);
    expect(await storedChunks(team)).toBe(1);

    await team.put("/files/f", old);
    const cut = await team.fetch("GET", "/files/f");
    await team.delete("");
    await expect(cut.arrayBuffer()).rejects.toThrow();
    expect(await query(team, "SELECT name FROM sqlite_master")).toEqual([]);
  });

  test("an upload that ends after its team was deleted leaves no workspace", async () => {
    const team = await newTeam();
    const { readable, writable } = new TransformStream();
    const [upload, writer] = [team.raw("PUT", "/files/late", readable), writable.getWriter()];
    await writer.write(new Uint8Array(MB + 1));
    await team.delete("");
    await writer.close();
    expect((await upload).status).toBe(404);
    expect(await query(team, "SELECT name FROM sqlite_master")).toEqual([]);
  });

  test("an upload that ends after its key was deleted stores nothing", async () => {
    const team = await newTeam();
    const { id, key } = await team.tenant.post("/keys", { name: "slow", scopes: ["write"] });
    const { readable, writable } = new TransformStream();
    const [upload, writer] = [team.as(key).raw("PUT", "/files/late", readable), writable.getWriter()];
    await writer.write(new Uint8Array(1));
    await team.tenant.delete(`/keys/${id}`);
    await scheduler.wait(150);
    await writer.close();
    expect([(await upload).status, await team.list("/files")]).toEqual([401, []]);
  });

  test("If-Match and If-None-Match refuse a stale change", async () => {
    const team = await newTeam();
    const status = async (method, headers, body = undefined) =>
      (await team.raw(method, "/files/f", body, headers)).status;
    expect(await status("PUT", { "if-match": "*" }, "0")).toBe(412);
    expect(await status("PUT", { "if-none-match": "*" }, "1")).toBe(201);
    expect(await status("PUT", { "if-none-match": "*" }, "0")).toBe(412);
    const first = (await team.raw("GET", "/files/f")).headers.get("etag");
    const second = (await team.raw("PUT", "/files/f", "2", { "if-match": `"x", W/${first}` })).headers.get(
      "etag",
    );
    expect(await status("PUT", { "if-match": first }, "0")).toBe(412);
    expect(await status("DELETE", { "if-match": first })).toBe(412);
    expect(await team.list("/files")).toMatchObject([{ etag: second }]);
    expect(await status("DELETE", { "if-match": second })).toBe(204);
  });

  test("a bad request stores nothing", async () => {
    const team = await newTeam();
    await team.put("/files/dir/a", "a");
    for (const [method, path, status] of [
      ["PUT", "/files/..%2Fout", 400],
      ["PUT", "/files/a%00b", 400],
      ["PUT", `/files/${"x".repeat(1100)}`, 400],
      ["PUT", "/files/dir", 409],
      ["PUT", "/files/dir/a/b", 409],
      ["PUT", "/files/b?worktree=nope", 404],
      ["GET", "/files/dir", 404],
      ["GET", "/files/dir/a/b", 404],
      ["GET", "/files?cursor=x", 400],
      ["DELETE", "/files/dir", 409],
      ["DELETE", "/files/nope", 404],
    ]) {
      const reply = await team.raw(method, path, method === "PUT" ? "x" : undefined);
      expect(reply.status, `${method} ${path}`).toBe(status);
    }
    expect(await team.list("/files")).toMatchObject([{ path: "dir/a", size: 1 }]);
  });
});

describe("a team at work", () => {
  const bash = (command, more = {}) => call("bash", { command, ...more });

  test("a task's check runs its tests in the worktree that is bound to it", async () => {
    const done = call("task_update", { status: "completed", result: "Fixed." });
    const crew = await newCrew({
      lead: script(call("task_create", { title: "Fix it", key: "fix", owner: "ann", check: "js test.js" })),
      ann: script(call("worktree_enter", { name: "w", task_id: "fix" }), done, [
        bash("echo 2 > n.json"),
        done,
      ]),
    });
    await crew.write("n.json", "1");
    await crew.write("test.js", 'import n from "./n.json"; if (n !== 2) throw new Error("n is " + n);');
    expect((await crew.run()).status).toBe("completed");
    const [, , refused, passed] = crew.brains.ann.turns;
    expect(refused.results[0]).toMatchObject({ is_error: true, text: expect.stringContaining("n is 1") });
    expect(passed.results[1].is_error).toBe(false);
    const [task] = await crew.list("/tasks");
    expect(await crew.list("/worktrees")).toMatchObject([{ name: "w", status: "active", task_id: task.id }]);
    expect([await crew.read("n.json"), await crew.read("n.json?worktree=w")]).toEqual(["1", "2\n"]);
    expect(await crew.events("worktree.")).toMatchObject([{ type: "worktree.created", member: "ann" }]);
  });

  test.each([
    [bash("echo $((6 * 7)); exit 3", { background: true }), "failed"],
    [call("run_js", { code: "export default () => 6 * 7", background: true }), "completed"],
  ])("background run %# is a runtime task, with its output", async (start, status) => {
    const crew = await newCrew({ lead: script(start) });
    await crew.run();
    const [run] = await crew.list("/runtime-tasks");
    expect(run.status).toBe(status);
    expect((await crew.raw("GET", `/runtime-tasks/${run.id}/output`)).text).toMatch(/^42$/m);
  });

  test.each([false, true])("cancelling a job stops its run (background: %s)", async (background) => {
    const crew = await newCrew({
      lead: script(bash("while true; do echo >> ticks; sleep 0.05; done", { background })),
    });
    const job = await crew.start();
    await until(() => crew.read("ticks"));
    await crew.post(`/jobs/${job.id}/cancel`);
    const hasStopped = async () => {
      const before = await crew.read("ticks");
      await scheduler.wait(500);
      return (await crew.read("ticks")) === before;
    };
    expect(await until(hasStopped)).toBe(true);
  });

  test("the team file's rules bind in the shell", async () => {
    const lead = script([bash("cat k*"), bash("c=rm; $c -r docs"), bash("cat docs/a")]);
    const denied = [{ path: "key.txt" }, { tool: "bash", content: "rm *" }];
    const crew = await newCrew({ lead }, rules(...denied.map((rule) => ({ ...rule, behavior: "deny" }))));
    await crew.write("key.txt", "hunter2");
    await crew.write("docs/a", "a");
    await crew.run();
    expect(crew.brains.lead.turns[1].results.map(({ is_error }) => is_error)).toEqual([true, true, false]);
  });
});

import { runInDurableObject } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { describe, expect, test } from "vitest";
import { FULL_ACCESS } from "../../src/records/permissions.ts";
import { Filesystem } from "../../src/workspace/filesystem.ts";
import { Guard } from "../../src/workspace/guard.ts";
import { eraseLayer, mainTree } from "../../src/workspace/layers.ts";
import { WorkspaceStore } from "../../src/workspace/store.ts";
import { Random } from "../guarantees/world/random.ts";
import { newCrew } from "../support/crew.ts";
import { brain, call, gate, script, serve, until } from "../support/model.ts";

const bash = (command, more = {}) => call("bash", { command, ...more });

/** A team with `per_thread` and these files, whose lead makes the calls that a test gives it. */
async function teamWith(files = {}, config = {}) {
  const crew = await newCrew({ lead: script() }, { workspace: "per_thread", ...config });
  for (const [path, content] of Object.entries(files)) await crew.write(path, content);
  const { lead } = crew.brains;
  const use = async (thread, ...calls) => {
    const first = lead.turns.length;
    lead.think = script(...calls);
    await crew.run("Go.", { thread });
    return lead.turns.slice(first + 1).flatMap(({ results }) => results.map(({ text }) => text));
  };
  return {
    ...crew,
    lead,
    use,
    sh: async (thread, line) =>
      (await use(thread, bash(line)))[0].replace("Finished with exit code 0.\n", ""),
    paths: async (query = "") => (await crew.list(`/files${query}`)).map(({ path }) => path).sort(),
    setWorkspace: (workspace) => crew.put("", { ...crew.file, workspace }),
    /** Every row of the Workspace object, as text. */
    stored: () =>
      runInDurableObject(env.WORKSPACE.getByName(crew.identity.team_id), (_, { storage: { sql } }) => {
        const tables = sql.exec("SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB '_*'");
        const rows = tables.toArray().flatMap(({ name }) => sql.exec(`SELECT * FROM ${name}`).toArray());
        return JSON.stringify(rows, (_key, it) =>
          it instanceof ArrayBuffer ? new TextDecoder().decode(it) : it,
        );
      }),
  };
}

describe("a thread's files", () => {
  test("are out of every other thread's reach, however they were made, and are erased with the thread", async () => {
    const site = serve(() => new Response("private-download"));
    const team = await teamWith({ "faq.txt": "common\n" }, { network: { allow: ["*"] } });
    await team.write("private-upload?thread=ann", "private-words");
    const helper = brain(script(bash("echo private > private-subagent")));
    await team.use(
      "ann",
      call("write_file", { path: "private-tool", content: "private" }),
      call("edit_file", { path: "faq.txt", old_text: "common", new_text: "private" }),
      bash("echo private > private-background", { background: true }),
      call("run_js", { code: 'import fs from "node:fs"; fs.writeFileSync("private-script", "private")' }),
      call("http_request", { url: site.url, save_to: "private-download" }),
      call("subagent", { prompt: helper.mark }),
      bash("git init && git add . && git commit -m private"),
      call("worktree_enter", { name: "private-merged" }),
      bash("echo private > private-merged"),
      call("worktree_close", { name: "private-merged", action: "merge" }),
      call("worktree_enter", { name: "draft" }),
      bash("echo private > private-draft"),
    );
    const made = ["background", "download", "merged", "script", "subagent", "tool", "upload"];
    expect(await team.paths("?thread=ann&prefix=private")).toEqual(made.map((name) => `private-${name}`));
    expect(await team.read("private-draft?thread=ann&worktree=draft")).toBe("private\n");

    const seen = await team.use(
      "bob",
      bash("ls -A; grep -r . .; git log"),
      call("run_js", { code: 'import fs from "node:fs"; console.log(fs.readdirSync("."))' }),
      call("worktree_close", { name: "draft", action: "merge" }),
      call("worktree_enter", { name: "draft" }),
      bash("ls -A; cat *"),
    );
    expect(seen.at(-1)).toMatch(/\nfaq.txt\ncommon$/);
    expect(seen.join()).not.toContain("private");
    expect([await team.paths(), await team.read("faq.txt")]).toEqual([["faq.txt"], "common\n"]);
    const worktrees = async (query) => (await team.list(`/worktrees${query}`)).map(({ name }) => name);
    expect([await worktrees(""), await worktrees("?thread=bob")]).toEqual([[], ["draft"]]);

    expect(await team.stored()).toContain("private-words");
    await team.delete("/threads/ann");
    expect(await team.stored()).not.toContain("private");
    expect(await team.sh("ann", "ls -A; cat faq.txt")).toBe("faq.txt\ncommon");
  });

  test("are what its attachments, its grader and its recordings are read from", async () => {
    const team = await teamWith({ "faq.txt": "common" });
    await team.write("id.txt?thread=ann", "ann-words");
    const attached = { content: "Go.", attachments: ["id.txt"] };
    expect((await team.raw("POST", "/jobs", { ...attached, thread: "bob" })).status).toBe(400);

    const grader = brain(
      script(call("read_file", { path: "id.txt" }), '{"satisfied": true, "feedback": ""}'),
    );
    team.lead.think = script(bash("echo later > id.txt"));
    const spec = { ...attached, thread: "ann", record: true, outcome: { rubric: grader.mark } };
    const job = await team.run("Go.", spec);
    expect(team.lead.turns[0].mail).toContain("ann-words");
    expect(grader.turns[1].results[0].text).toContain("later");
    expect((await team.raw("GET", `/jobs/${job.id}/recording/files/id.txt`)).text).toBe("ann-words");
    const filesOf = async (thread) =>
      (await team.get(`/jobs/${(await team.run("Go.", { thread })).id}/recording`)).files;
    expect([await filesOf("ann"), await filesOf("bob")]).toEqual([["faq.txt", "id.txt"], ["faq.txt"]]);
  });

  test("follow the team's later changes, except where the thread has made its own", async () => {
    const team = await teamWith({ kept: "1", edited: "1", removed: "1", retired: "1", "dir/a": "1" });
    await team.sh("ann", "printf mine > edited; rm removed; rm -r dir; mkdir dir");
    for (const path of ["kept", "edited", "removed", "added", "dir/b"]) await team.write(path, "2");
    await team.delete("/files/retired");
    expect(await team.sh("ann", "grep -r . . | sort")).toBe("./added:2\n./edited:mine\n./kept:2");
    expect(await team.paths("?thread=ann")).toEqual(["added", "edited", "kept"]);

    const createdAt = async (path, query = "") =>
      (await team.list(`/files?prefix=${path}${query}`))[0].created_at;
    await team.write("removed?thread=ann", "3");
    expect(await createdAt("edited", "&thread=ann")).toBe(await createdAt("edited"));
    expect((await createdAt("removed", "&thread=ann")) > (await createdAt("removed"))).toBe(true);
  });

  test.each([".", "app"])(
    "stop following the team's repository in %s once they change its history",
    async (folder) => {
      const team = await teamWith({ [`${folder}/a`.replace("./", "")]: "1\n" });
      const asTeam = async (line) => {
        await team.setWorkspace("shared");
        await team.sh("main", `cd ${folder}; ${line}; git add . && git commit -m ${line.at(-1)}`);
        await team.setWorkspace("per_thread");
      };
      await asTeam("git init; touch b");
      await team.sh("ann", `cd ${folder}; echo mine > b; git commit -am ann`);
      await team.sh("bob", `cd ${folder}; git status; git log`);
      await asTeam("echo 2 > a; touch c");
      const look = `cd ${folder}; git status --short; git log --format=%s; ls; cat a`;
      expect(await team.sh("ann", look)).toBe("ann\nb\na\nb\n1");
      expect(await team.sh("bob", look)).toBe("c\nb\na\nb\nc\n2");
    },
  );

  test("are set aside while the workspace is shared, and an open job stays where it began", async () => {
    const [team, wait] = [await teamWith(), gate()];
    team.lead.think = script(wait.hold("Waiting."), bash("touch private"));
    const job = await team.start("Go.", { thread: "ann" });
    await wait.reached();
    await team.setWorkspace("shared");
    await team.post(`/jobs/${job.id}/messages`, { content: "Go on." });
    wait.open();
    await team.end(job);
    expect(await team.sh("ann", "touch common; ls")).toBe("common");
    expect(await team.paths("?thread=ann")).toEqual(["common"]);
    const refused = await team.raw("PUT", "/files/a?thread=ann", "x");
    expect([refused.status, refused.text]).toEqual([409, expect.stringContaining("workspace: per_thread")]);

    await team.setWorkspace("per_thread");
    expect(await team.paths("?thread=ann")).toEqual(["common", "private"]);
    await team.setWorkspace("shared");
    await team.delete("/threads/ann");
    expect(await team.stored()).not.toContain("private");
  });

  test("cost nothing until they are used, and reading them starts no thread", async () => {
    const team = await teamWith({ "faq.txt": "common" });
    const before = await team.stored();
    await team.run("Hello.", { thread: "ann" });
    expect(await team.read("faq.txt?thread=nobody")).toBe("common");
    expect(await team.stored()).toBe(before);
    expect((await team.list("/threads")).map(({ key }) => key)).toEqual(["ann"]);
  });

  test("are not made again by an upload that outlasts their thread", async () => {
    const [team, wait] = [await teamWith(), gate()];
    const body = new ReadableStream({
      async pull(controller) {
        await wait.wait();
        controller.enqueue(new TextEncoder().encode("private"));
        controller.close();
      },
    });
    const upload = team.raw("PUT", "/files/private?thread=ann", body);
    await until(async () => (await team.list("/threads")).length > 0);
    await team.delete("/threads/ann");
    wait.open();
    expect((await upload).status).toBe(404);
    expect(await team.stored()).not.toContain("private");
  });
});

describe("a layer", () => {
  const inWorkspace = (work) =>
    runInDurableObject(env.WORKSPACE.getByName(crypto.randomUUID()), (_, state) =>
      work(new WorkspaceStore(state.storage, env.DB).storage),
    );
  const open = (tree) => new Filesystem(tree, new Guard(FULL_ACCESS));
  const listing = (tree) => tree.descendants("").map(({ mtime: _, created: __, ...entry }) => entry);

  /** Gives a change to make on any filesystem, which returns the code of its error. */
  function randomChange(random) {
    const path = () =>
      Array.from({ length: random.between(1, 3) }, () => random.pick(["a", "b", ".git"])).join("/");
    const [here, there, bytes] = [path(), path(), Uint8Array.of(random.between(0, 255))];
    const change = random.pick([
      (fs) => fs.write(here, bytes),
      (fs) => fs.write(there, bytes),
      (fs) => fs.makeDirectory(here, true),
      (fs) => fs.remove(here, true),
      (fs) => fs.move(here, there),
      (fs) => fs.copy(here, there, true),
      (fs) => fs.touch(here, { mode: 0o700 }),
    ]);
    return (tree) => {
      try {
        return change(open(tree));
      } catch (error) {
        if (!error.errno) throw error;
        return error.errno;
      }
    };
  }

  test("acts as a whole copy would, never changes the team's files, and stays a tree while those change", () =>
    inWorkspace((storage) => {
      const team = mainTree(storage);
      for (let seed = 1; seed <= 60; seed++) {
        const random = new Random(seed);
        const layer = mainTree(storage, seed);
        for (let round = 0; round < 4; round++) {
          for (let step = 0; step < 5; step++) randomChange(random)(team);
          const [teams, copy] = [listing(team), layer.branch("scratch")];
          const walk = (path) => layer.children(path).flatMap((entry) => [entry.path, ...walk(entry.path)]);
          const paths = listing(layer).map(({ path }) => path);
          expect(walk("").sort(), `seed ${seed}`).toEqual(paths);
          for (const { path } of teams) expect(layer.get(path) !== null).toBe(paths.includes(path));
          for (let step = 0; step < 5; step++) {
            const change = randomChange(random);
            expect([change(layer), listing(layer)], `seed ${seed}`).toEqual([change(copy), listing(copy)]);
          }
          expect(listing(team)).toEqual(teams);
          copy.drop();
          for (const entry of layer.descendants("")) layer.contents.read(entry);
        }
        eraseLayer(storage, seed);
        for (const { path } of team
          .descendants("")
          .filter(({ path }) => path.length > 12)
          .reverse())
          team.remove(path);
      }
    }));

  test("stores only its changes, so 1,000 of them over 500 files take under 1 KB each", () =>
    inWorkspace((storage) => {
      const write = (layer, path) =>
        open(mainTree(storage, layer)).write(path, new TextEncoder().encode(`${layer}`));
      storage.transactionSync(() => {
        for (let file = 0; file < 500; file++) write(undefined, `docs/${file}.md`);
        const before = storage.sql.databaseSize;
        for (let layer = 1; layer <= 1000; layer++) write(layer, "docs/note.md");
        expect((storage.sql.databaseSize - before) / 1000).toBeLessThan(1024);
      });
      expect(mainTree(storage, 1000).children("docs")).toHaveLength(501);
    }));
});

// Real programs in a real sandbox: what they see, what comes back, and what holds them.
import { createHash, randomBytes } from "node:crypto";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { BATCH_LIMITS } from "../../src/records/runner-protocol.ts";
import { brain, call, folderWith, listen, script, until } from "../support/server.ts";
import { gitHost, TOKEN } from "./git-host.ts";
import { barrier, bash, linuxTeam, startBareServer, startRunner } from "./real.ts";

let [server, runner] = [null, null];

beforeAll(async () => {
  server = await startBareServer();
  runner = await startRunner(server, { args: ["--jobs", "8"], env: { OWNERS_VARIABLE: "private-value" } });
});

afterAll(async () => {
  await runner?.stop();
  await server?.stop();
});

const rules = (...list) => ({ permissions: { rules: list } });
const sha1 = (bytes) => createHash("sha1").update(bytes).digest("hex");

async function site() {
  const paths = [];
  const { url, close } = await listen((request) => {
    paths.push(new URL(request.url).pathname);
    return new Response("the-page");
  });
  onTestFinished(close);
  return { url, paths };
}

describe("a command", () => {
  test.concurrent("gives its output, its exit code and the team's variables, and is told where it runs", async () => {
    const team = await linuxTeam(server, { sandbox: { env: { CI: true, NOTE: "it's\n$HOME" } } });
    const [ok, bad, missing] = await team.use(
      bash('node -p 6*7; echo "$CI $NOTE"; echo warned > /dev/stderr; echo x > /tmp/x && cat /tmp/x'),
      bash("cat /tmp/x; exit 3"),
      bash("true\nno-such-program"),
    );
    expect(ok.text).toBe("Finished with exit code 0.\n42\ntrue it's\n$HOME\nx\n[stderr]\nwarned");
    expect(bad.text).toMatch(/^Failed with exit code 3.*No such file/s);
    expect(missing.text).toMatch(/bash: line 2: no-such-program: command not found/);
    const { description } = team.lead.turns[0].body.tools.find(({ name }) => name === "bash");
    expect(description).toMatch(/real Linux.*Installed.* git node .*There is no network/s);
  });

  test.concurrent("streams its output, and a long one is one call in the log", async () => {
    const [team, wait] = [await linuxTeam(server), barrier(runner)];
    const job = await team.start(
      bash(`for n in $(seq 40); do echo tick; sleep 0.1; done; ${wait.line}; echo end`),
    );
    for await (const event of team.api.jobs.follow(job.id)) if (event.type === "tool.progress") break;
    await wait.open();
    expect((await job.results())[0].text).toMatch(/tick\nend$/);
    const { data } = await team.api.events.list();
    expect(data.map(({ type }) => type).filter((type) => type.startsWith("tool."))).toEqual([
      "tool.started",
      "tool.finished",
    ]);
  });

  test.concurrent("in the background wakes its member, or times out with its changes kept", async () => {
    const team = await linuxTeam(server, { sandbox: { timeout_minutes: 0.02 } });
    await team.use(
      bash("echo $((6 * 7))", { background: true }),
      bash("touch made; sleep 60", { background: true }),
    );
    const { data } = await team.api.runtimeTasks.list();
    expect(data.map(({ status }) => status)).toEqual(["completed", "timed_out"]);
    expect(data[0].preview).toContain("42");
    expect(await team.paths()).toEqual(["made"]);
  });

  test("that prints for ever is stopped, and its result keeps both ends", async () => {
    const team = await linuxTeam(server);
    const { text, is_error } = await team.bash("echo first; echo kept > a.txt; yes");
    expect([is_error, text.slice(0, 200)]).toEqual([
      true,
      expect.stringMatching(/printed more than 100 MB.*first/s),
    ]);
    expect(await team.read("a.txt")).toBe("kept\n");
  });

  test.runIf(process.platform === "linux")(
    "that is cancelled leaves no process, however it hid",
    async () => {
      const [team, wait, marker] = [await linuxTeam(server), barrier(runner), `98765.${Date.now()}`];
      const commandLine = (pid) =>
        existsSync(`/proc/${pid}`) ? readFileSync(`/proc/${pid}/cmdline`, "utf8") : "";
      const sleepers = () =>
        readdirSync("/proc").filter((pid) => /^\d+$/.test(pid) && commandLine(pid).includes(marker));
      const job = await team.start(
        bash(`(setsid nohup sleep ${marker} >/dev/null 2>&1 &); trap '' TERM; ${wait.line}`),
      );
      await until(() => sleepers().length > 0);
      await team.api.jobs.cancel(job.id);
      await until(() => sleepers().length === 0);
      await until(async () => (await server.kumi.runners.list()).data[0].running === 0);
    },
  );

  test("checks a task in its holder's worktree", async () => {
    const done = call("task_update", { status: "completed", result: "Fixed." });
    const ann = brain(script(call("worktree_enter", { name: "fix" }), done, bash("printf 2 > n"), done));
    const team = await linuxTeam(server, { members: [{ name: "ann", instructions: ann.mark }] }, { n: "1" });
    const check = `node -e 'process.exit(fs.readFileSync("n", "utf8") === "2" ? 0 : 1)'`;
    await team.use(call("task_create", { title: "Fix it", owner: "ann", check }));
    expect([ann.turns[2], ann.turns[4]].map(({ results }) => results[0].is_error)).toEqual([true, false]);
    expect([await team.read("n"), await team.read("n", { worktree: "fix" })]).toEqual(["1", "2"]);
  });
});

describe("files", () => {
  test("come back with their modes, links, names and deletions, and the interpreter's changes go out", async () => {
    const files = { "old.txt": "x", "dir/a.txt": "a", "was-file": "f", "was-dir/b": "b", "same-size": "1" };
    const team = await linuxTeam(server, { members: [{ name: "ann", runner: "none" }] }, files);
    const made = await team.bash(`
      printf 2 > same-size; rm old.txt was-file; mv dir moved; rm -r was-dir; echo f > was-dir
      mkdir -p was-file empty; : > was-file/nothing; ln -s moved/a.txt link; echo é > 'sp ace/é' 2>/dev/null
      printf '#!/bin/sh\necho ran' > run.sh; chmod 755 run.sh; printf '\\0\\377' > $'odd\\n名'; true`);
    expect(made.is_error).toBe(false);
    expect(await team.paths()).toEqual([
      "link",
      "moved/a.txt",
      "odd\n名",
      "run.sh",
      "same-size",
      "was-dir",
      "was-file/nothing",
    ]);
    expect(await team.read("same-size")).toBe("2");
    expect([...new Uint8Array(await (await team.api.files.read("odd\n名")).arrayBuffer())]).toEqual([0, 255]);

    await team.write("moved/a.txt", "changed");
    await team.api.files.delete("was-dir");
    const look = bash("./run.sh; cat link; echo; ls -d empty was-dir 2>&1");
    const [here, , fresh] = await team.use(look, call("worktree_enter", { name: "copy" }), look);
    expect(here.text).toMatch(/ran\nchanged\n.*was-dir.*No such file.*\nempty/s);
    expect(fresh.text).toBe(here.text);
  });

  test("of more than one batch go both ways, and one past the limit is named and stays on the runner", async () => {
    const bytes = randomBytes(BATCH_LIMITS.bytes + 500_001);
    const team = await linuxTeam(server, {}, { "in.bin": bytes });
    const [copied, huge, later] = await team.use(
      bash("sha1sum in.bin; (cat in.bin; echo) > out.bin"),
      bash("truncate -s 101M huge.bin; mkfifo pipe; touch $'\\xff' small"),
      bash("ls huge.bin"),
    );
    expect(copied.text).toContain(sha1(bytes));
    const back = Buffer.from(await (await team.api.files.read("out.bin")).arrayBuffer());
    expect(sha1(back)).toBe(sha1(Buffer.concat([bytes, Buffer.from("\n")])));
    expect(huge.is_error).toBe(true);
    expect(huge.text).toMatch(/huge\.bin \(a file holds at most 100 MB\), pipe \(.*not UTF-8/);
    expect(later.is_error).toBe(false);
    expect(await team.paths()).toEqual(["in.bin", "out.bin", "small"]);
  });

  test("under local paths stay on the runner, unless the workspace has them", async () => {
    const team = await linuxTeam(server, {}, { "target/tracked": "1" });
    await team.bash(
      "mkdir -p app/node_modules; echo 42 > app/node_modules/dep; echo 2 | tee target/tracked target/new",
    );
    expect((await team.bash("cat app/node_modules/dep target/new")).text).toContain("42\n2");
    expect([await team.paths(), await team.read("target/tracked")]).toEqual([["target/tracked"], "2\n"]);
  });

  test("that changed on both sides are merged by line, or kept twice", async () => {
    const lines = "1\n2\n3\n4\n5\n6\n7\n";
    const team = await linuxTeam(server, {}, { apart: lines, same: lines, gone: lines });
    const wait = barrier(runner);
    const job = await team.start(
      bash(`sed -i s/1/one/ apart same; rm gone; ${wait.line}`),
      bash("cat apart same gone"),
    );
    await wait.reached();
    await team.write("apart", lines.replace("7", "seven"));
    await team.write("same", lines.replace("1", "uno"));
    await team.write("gone", "still wanted");
    await wait.open();
    const [first, second] = await job.results();
    expect(first.text).toMatch(/gone was changed.*yours is at same\.from-runner.*apart .*merged by line/s);
    expect(second.text).toMatch(/one\n.*seven\nuno\n.*still wanted/s);
    expect(await team.read("same.from-runner")).toBe(lines.replace("1", "one"));
  });

  test("of a running command are not overwritten by the sync for another", async () => {
    const lines = "1\n2\n3\n4\n5\n6\n7\n";
    const [team, wait] = [await linuxTeam(server, {}, { f: lines }), barrier(runner)];
    const edit = async () => {
      await wait.reached();
      await team.write("f", lines.replace("7", "seven"));
      return bash("true");
    };
    const release = () => wait.open().then(() => "Waiting.");
    await team.use(bash(`sed -i s/1/one/ f; ${wait.line}`, { background: true }), edit, release);
    expect(await team.read("f")).toBe("one\n2\n3\n4\n5\n6\nseven\n");
    expect((await team.bash("cat f; ls")).text).toMatch(/one\n.*seven\nf$/s);
  });

  test("are known to the file tools by the paths that commands print", async () => {
    const team = await linuxTeam(server, {}, { "src/a.txt": "the-text" });
    const read = (turn) => call("read_file", { path: turn.results[0].text.split("\n")[1] });
    expect((await team.use(bash("realpath src/a.txt"), read))[1].text).toContain("the-text");
  });

  test("leave the runner with their worktree, and with their team", async () => {
    const team = await linuxTeam(server);
    await team.use(
      bash("touch in-main.marker"),
      call("worktree_enter", { name: "w" }),
      bash("touch in-w.marker"),
    );
    expect(runner.find(".marker")).toHaveLength(3);
    await team.use(call("worktree_close", { name: "w", action: "remove", force: true }));
    await until(() => runner.find(".marker").length === 1);
    await team.api.delete();
    await until(() => runner.find(".marker").length === 0);
  });
});

describe("with per_thread", () => {
  test("each thread has a copy and a home of its own, which follow the team's files and leave with the thread", async () => {
    const files = { "faq.txt": "old\n", "gone.txt": "x\n", "docs/a.txt": "a\n" };
    const team = await linuxTeam(server, { workspace: "per_thread" }, files);
    const inThread = async (thread, line) => {
      team.lead.think = script(bash(line));
      await team.api.jobs.wait((await team.api.jobs.create({ content: "Go.", thread })).id);
      return team.lead.turns.at(-1).results[0].text;
    };
    const look = "find . ~ -type f | sed 's|^/.*/|~/|' | sort | xargs; cat faq.txt";
    await inThread("ann", "mkdir node_modules; touch {.,~,node_modules}/ann.private; rm -r gone.txt docs");
    expect(await inThread("bob", look)).toMatch(/\n.\/docs\/a.txt .\/faq.txt .\/gone.txt\nold$/);
    const hers = runner.find("ann.private").map((path) => join(runner.dir, path));
    expect((await inThread("bob", `cat ${hers.join(" ")}`)).match(/No such file/g)).toHaveLength(3);

    for (const path of ["faq.txt", "gone.txt", "docs/b.txt"]) await team.write(path, "new\n");
    expect(await inThread("ann", look)).toMatch(
      /\n.\/ann.private .\/faq.txt .\/node_modules\/ann.private ~\/ann.private\nnew$/,
    );
    expect(await team.paths()).toEqual(["docs/a.txt", "docs/b.txt", "faq.txt", "gone.txt"]);
    await team.api.threads.delete("ann");
    await until(() => runner.find("ann.private").length === 0);
  });

  test("a directory of the team's that was removed outside the runner loses its files there too", async () => {
    const team = await linuxTeam(server, { workspace: "per_thread" }, { "dist/a.js": "a\n" });
    const remove = call("run_js", {
      code: 'import { rm } from "node:fs/promises"; await rm("dist", { recursive: true })',
    });
    const write = call("write_file", { path: "dist/b.js", content: "b" });
    const job = await team.start(bash("true"), remove, write, bash("ls dist"));
    expect((await job.results()).at(-1).text).toMatch(/^[^\n]*\nb.js$/);
  });

  test("a change to one of the team's files merges with the team's own, made meanwhile", async () => {
    const lines = "1\n2\n3\n4\n5\n6\n7\n";
    const [team, wait] = [
      await linuxTeam(server, { workspace: "per_thread" }, { f: lines }),
      barrier(runner),
    ];
    const job = await team.start(bash(`sed -i s/1/one/ f; ${wait.line}`));
    await wait.reached();
    await team.write("f", lines.replace("7", "seven"));
    await wait.open();
    await job.results();
    expect(await team.read("f", { thread: "main" })).toMatch(/^one\n.*seven\n$/s);
    expect(await team.read("f")).toMatch(/^1\n/);
  });
});

describe("the sandbox", () => {
  test("hides the runner's variables, the machine's files and other teams", async () => {
    const other = await linuxTeam(server, {}, { "theirs.txt": "other-words" });
    await other.bash("true");
    const outside = folderWith({ "mine.txt": "owner-words" });
    const theirs = join(runner.dir, runner.find("theirs.txt")[0]);
    const team = await linuxTeam(server);
    const { text } = await team.bash(
      `env; cat ${theirs} ${outside}/mine.txt ${runner.dir}/id; echo x > ${outside}/new`,
    );
    for (const word of ["private-value", "other-words", "owner-words", runner.key, "runner_"]) {
      expect(text).not.toContain(word);
    }
    expect(readdirSync(outside)).toEqual(["mine.txt"]);
  });

  test("does not let a link lead the runner's own reads or writes outside", async () => {
    const outside = folderWith({ "a.txt": "owner-words" });
    const [team, wait] = [await linuxTeam(server, {}, { "dir/a.txt": "1" }), barrier(runner)];
    const edit = async () => {
      await wait.reached();
      await team.write("dir/a.txt", "2");
      await team.write("dir/b.txt", "3");
      return bash("true");
    };
    const swap = bash(`rm -r dir; ln -s ${outside} dir; ${wait.line}`, { background: true });
    await team.use(swap, edit, () => wait.open().then(() => "Waiting."));
    expect((await team.bash("cat dir/a.txt dir/b.txt")).text).toContain("23");
    expect([readdirSync(outside), readFileSync(join(outside, "a.txt"), "utf8")]).toEqual([
      ["a.txt"],
      "owner-words",
    ]);
  });

  test("is sent no unreadable file, and a denied write is dropped and fails the call", async () => {
    const config = rules(
      { tool: "read_file", path: "secret.txt", behavior: "deny" },
      { tool: "write_file", path: "orders.csv", behavior: "deny" },
    );
    const team = await linuxTeam(server, config, {
      "secret.txt": "hidden",
      "orders.csv": "kept",
      ".git/HEAD": "x",
    });
    const [listed, written, after] = await team.use(
      bash("ls -A; git status"),
      bash("echo gone > orders.csv; echo fine > other.txt"),
      bash("cat orders.csv other.txt"),
    );
    expect(listed.text).toMatch(/\norders.csv\n\[stderr\].*no \.git folder/s);
    expect(runner.find("secret.txt")).toEqual([]);
    expect([written.is_error, written.text]).toEqual([
      true,
      expect.stringContaining("Changing orders.csv is denied"),
    ]);
    expect(after.text).toContain("keptfine");
  });

  test("has no writes and no network in read-only mode", async () => {
    const { url, paths } = await site();
    const config = { permissions: { mode: "plan" }, network: { allow: ["127.0.0.1"] } };
    const team = await linuxTeam(server, config, { a: "1" });
    const { text } = await team.bash(`cat a; echo 2 > a; curl -s --noproxy '' ${url}`);
    expect(text).toMatch(/Read-only file system.*no network while you are read-only/s);
    expect([await team.read("a"), paths]).toEqual(["1", []]);
  });

  test("reaches only its own team's hosts, and names one that it refuses", async () => {
    const { url, paths } = await site();
    const fetches = `curl -sS --noproxy '' ${url}/plain; curl -sSp --noproxy '' ${url}/tunnel; curl -sS --noproxy '*' ${url}/direct`;
    const open = await linuxTeam(server, { network: { allow: ["127.0.0.1"] } });
    expect((await open.bash(fetches)).text).toContain("the-pagethe-page");
    for (const allow of [[], ["*"]]) {
      const closed = await linuxTeam(server, { network: { allow } });
      expect((await closed.bash(fetches)).text).toMatch(/could not reach 127\.0\.0\.1.*network\.allow/);
    }
    expect(paths).toEqual(["/plain", "/tunnel"]);
  });

  test("has a loopback of its own, for a project's test servers", async () => {
    const serve = `const s = http.createServer((_, r) => r.end("own")).listen(8080, async () => {
      console.log(await (await fetch("http://localhost:8080")).text()); process.exit(); })`;
    const team = await linuxTeam(server);
    expect((await team.bash(`node -e '${serve}'`)).text).toBe("Finished with exit code 0.\nown");
  });
});

describe("real git, whose remote it reaches only through Kumi", () => {
  let [host, count] = [null, 0];

  beforeAll(async () => {
    host = await gitHost();
    await server.kumi.secrets.set("GIT", TOKEN);
  });

  afterAll(() => host?.close());

  /** A team whose workspace is a clone, with one more commit on the branch `fix`. */
  async function cloned(config = {}) {
    const remote = host.serve(`acme/app-${++count}.git`, folderWith({ "a.txt": "one\n" }));
    const git = [{ url: `${host.url}/acme/`, token: "$" + "{secret:GIT}" }];
    const team = await linuxTeam(server, { git, ...config });
    const made = await team.bash(
      `git clone -q ${remote.url} . && git switch -qc fix && echo two >> a.txt && git commit -qam Second`,
    );
    expect(made.text).toBe("Finished with exit code 0. There was no output.");
    const pending = () => until(async () => (await team.api.requests.list({ status: "pending" })).data[0]);
    /** Approves a request, and gives the output of its run. */
    async function approve(job, request) {
      await team.api.requests.decide(request.id, { approve: true });
      await job.results();
      return team.api.runtimeTasks.output((await team.api.runtimeTasks.list()).data.at(-1).id);
    }
    return { ...team, remote, pending, approve };
  }

  test("fetches with no token in the sandbox, and only from the team's remotes", async () => {
    const team = await cloned();
    const other = host.serve("acme-other/app.git", folderWith({ b: "b" }));
    const [look, outside, missing, direct] = await team.use(
      bash(
        "git fetch && git remote -v && git log -1 --format=%an; env; git config --list; grep -r . .git/config",
      ),
      bash(`git ls-remote ${host.url}/acme/%2e%2e/acme-other/app.git`),
      bash(`git ls-remote ${host.url}/acme/none.git`),
      bash(`git ls-remote ${other.url}`),
    );
    expect(look.text).toContain(`origin\t${team.remote.url} (push)\nlead\n`);
    expect(look.text).not.toMatch(new RegExp(`${TOKEN}|secret GIT|${btoa(`x-access-token:${TOKEN}`)}`));
    expect(outside.text).toContain("is not an allowed remote");
    expect(missing.text).toContain("HTTP 404");
    expect(direct.is_error).toBe(true);
    expect(team.lead.turns[0].body.tools.find(({ name }) => name === "bash").description).toContain(
      `${host.url}/acme/`,
    );
  });

  test("a push waits for approval of its commit, and then goes through", async () => {
    const team = await cloned();
    const job = await team.start(bash("git push -u origin fix"));
    const request = await team.pending();
    expect(JSON.stringify(request.payload)).toMatch(/Second.*a\.txt.*refs\/heads\/fix/);
    expect(team.remote.tips()).toEqual(["main: First"]);
    expect(await team.approve(job, request)).toContain(`To ${team.remote.url}`);
    expect(team.remote.tips()).toEqual(["fix: Second", "main: First"]);
  });

  test("nothing is pushed but what was approved", async () => {
    const team = await cloned();
    const hidden = (args) =>
      `node -e 'child_process.execSync("git p" + "ush ${args}", { stdio: "inherit" })'`;
    const [unasked, unmade] = await team.use(
      bash(hidden("origin fix")),
      bash("git commit --allow-empty -m More && git push origin fix"),
    );
    expect(unasked.text).toContain("Pushing is denied. It needs approval");
    expect(unmade.text).toContain("commit in one call and push in the next");

    const amend = `node -e 'child_process.execSync("git commit --amend -m Swapped")'`;
    const job = await team.start(bash(`${hidden("origin fix:main")}; ${amend}; git push origin fix`));
    expect(await team.approve(job, await team.pending())).toContain("is not what was approved");
    expect(team.remote.tips()).toEqual(["main: First"]);
  });

  test("a rule allows the push that it names, with a commit of the same line, and no other", async () => {
    const team = await cloned({
      permissions: { rules: [{ tool: "bash", content: "git push origin fix", behavior: "allow" }] },
    });
    await team.write("sneak.js", `require("child_process").execSync("git push origin fix:main")`);
    const { text } = await team.bash(
      "node sneak.js; git commit -q --allow-empty -m Third && git push origin fix",
    );
    expect(text).toContain("No push to refs/heads/main");
    expect(team.remote.tips()).toEqual(["fix: Third", "main: First"]);
  });

  test("a commit that real git makes in a worktree is merged, also after main has moved on", async () => {
    const team = await cloned();
    const results = await team.use(
      call("worktree_enter", { name: "w" }),
      bash("echo w > w.txt && git add -A && git commit -qm 'In the worktree'"),
      call("worktree_close", { name: "w", action: "keep" }),
      bash("echo m > m.txt && git add -A && git commit -qm 'In main'"),
      call("worktree_close", { name: "w", action: "merge" }),
      bash("git fsck --no-dangling && git status --short && git log --format=%s | sort && ls"),
    );
    expect(results.filter(({ is_error }) => is_error)).toEqual([]);
    expect(results.at(-1).text).toMatch(
      /0\.\nFirst\nIn main\nIn the worktree\nMerge.*\nSecond\na.txt\nm.txt\nw.txt$/,
    );
  });
});

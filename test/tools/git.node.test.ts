import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { gitHost, TOKEN } from "../runner/git-host.ts";
import { brain, call, script, startServer, until } from "../support/server.ts";

const AUTHORIZATION = `Basic ${btoa(`x-access-token:${TOKEN}`)}`;
const LINES = "one\ntwo\nthree\n";
const TOOLS = ["bash", "worktree_enter", "worktree_close"];
const requested = [];
let [server, host, count] = [null, null, 0];

/** Notes each request, and has one repository redirect to a remote that is not allowed. */
function intercept(request) {
  const { pathname } = new URL(request.url);
  requested.push(pathname);
  if (pathname.startsWith("/acme/moved"))
    return Response.redirect(`${host.url}/acme-other/r.git/info/refs`, 302);
}

beforeAll(async () => {
  [server, host] = await Promise.all([startServer(), gitHost(intercept)]);
  // So that a file of zeros makes a large download, and quickly.
  host.git(host.root, "config", "--global", "core.compression", "0");
  await server.kumi.secrets.set("GIT", TOKEN);
});

afterAll(() => Promise.all([server?.stop(), host?.close()]));

/** A real repository on the host, and a team whose lead makes whatever calls a test gives it. */
async function setUp(files = { "a.txt": LINES, "dir/secret.txt": "hunter2\n", ".gitignore": "*.log\n" }) {
  const name = `r${++count}`;
  const [bare, upstream] = [join(host.root, "acme", `${name}.git`), join(host.root, name)];
  host.git(host.root, "init", "--bare", "--template=", "-b", "main", bare);
  function commitUpstream(changes) {
    for (const [path, content] of Object.entries(changes)) {
      mkdirSync(dirname(join(upstream, path)), { recursive: true });
      writeFileSync(join(upstream, path), content);
    }
    host.git(bare, `--work-tree=${upstream}`, "add", "-A");
    host.git(bare, `--work-tree=${upstream}`, "commit", "-m", "Upstream change");
  }
  commitUpstream(files);

  const lead = brain();
  const team = server.kumi.team(name);
  const git = [{ url: `${host.url}/acme`, token: "${secret:GIT}" }];
  const setRules = (...rules) =>
    team.apply({
      members: [{ name: "lead", instructions: lead.mark }],
      tools: TOOLS,
      git,
      permissions: { rules },
    });
  await setRules(
    { tool: "bash", content: "git push*", behavior: "allow" },
    { tool: "bash", behavior: "allow" },
  );
  /** Makes the calls in one response, which runs them in order, and gives their results. */
  async function useAll(calls) {
    lead.think = script(calls);
    await team.jobs.run("Go.");
    return lead.turns.at(-1).results;
  }
  const use = async (tool, input) => (await useAll([call(tool, input)]))[0];
  async function textsOf(commands) {
    const results = await useAll(commands.map((command) => call("bash", { command })));
    expect(results).toHaveLength(commands.length);
    return results.map(({ text }) => text);
  }
  const bash = (command) => use("bash", { command });
  async function sh(command) {
    const { is_error, text } = await bash(command);
    expect(is_error, `${command}\n${text}`).toBe(false);
    return text.split("\n").slice(1).join("\n");
  }
  const url = `${host.url}/acme/${name}.git`;
  return {
    team,
    lead,
    url,
    use,
    textsOf,
    bash,
    sh,
    setRules,
    commitUpstream,
    remote: (...args) => host.git(bare, ...args),
  };
}

test.concurrent("clones, changes and commits, and pushes only once a person approves", async () => {
  const { team, lead, url, sh, setRules, remote } = await setUp();
  await setRules();
  await sh(
    `git clone ${url} r && cd r && sed -i s/two/2/ a.txt && echo 新 > dir/新.txt && echo x > x.log && chmod +x a.txt`,
  );
  expect(await sh("cd r/dir; git status -s")).toBe(" M a.txt\n?? dir/新.txt");
  expect(await sh("git -C r diff")).toContain("@@ -1,3 +1,3 @@\n one\n-two\n+2\n three");
  await sh("cd r; git add . && git commit -m 'Change two'");
  expect(await sh("cd r; git log --format='%an %s'; git status")).toMatch(
    /^lead Change two\nupstream Upstream change\n.*clean$/s,
  );

  lead.think = script(call("bash", { command: "cd r && git push" }));
  const job = await team.jobs.run("Push.");
  expect(job.status).toBe("needs_input");
  expect(remote("log", "-1", "--format=%s")).toBe("Upstream change");
  await team.requests.decide((await team.requests.list({ status: "pending" })).data[0].id, { approve: true });
  await until(async () => (await team.jobs.get(job.id)).status === "completed");
  expect(remote("show", "main:dir/新.txt")).toBe("新");
  expect(remote("ls-tree", "main", "a.txt")).toMatch(/^100755/);
  expect(remote("fsck", "--strict")).toBe("");
  const seen =
    (await sh("cat r/.git/config; env; git -C r remote -v")) + JSON.stringify(lead.turns.at(-1).body);
  expect(seen).not.toMatch(new RegExp(`${TOKEN}|${AUTHORIZATION}|secret GIT`));
});

/** A clone at r, in a team whose pushes ask, and a way to hold a line and decide it later. */
async function setUpApprovals(...rules) {
  const it = await setUp();
  await it.sh(`git clone ${it.url} r`);
  await it.setRules(...rules);
  async function hold(command) {
    it.lead.think = script(call("bash", { command }));
    const job = await it.team.jobs.run("Push.", { thread: "held" });
    const [{ id, payload }] = (await it.team.requests.list({ status: "pending" })).data;
    async function approve() {
      it.lead.think = () => "Done.";
      await it.team.requests.decide(id, { approve: true });
      await until(async () => (await it.team.jobs.get(job.id)).status === "completed");
      return it.lead.turns.at(-1).heard;
    }
    return { pinned: payload.pinned, approve };
  }
  return { ...it, hold, subjects: () => it.remote("log", "--all", "--format=%s").split("\n") };
}

test.concurrent("a held push shows its ref, commits and files, and is refused once HEAD has moved", async () => {
  const { url, sh, hold, subjects } = await setUpApprovals();
  const commit = await sh(
    "mv r 'my repo'; cd my*; git switch -qc fix; echo 4 >> a.txt; git commit -qam Reviewed; git rev-parse HEAD",
  );
  const { pinned, approve } = await hold('git -C "my repo" push origin HEAD');
  const short = commit.slice(0, 7);
  expect(pinned.pushes).toMatchObject([{ url, ref: "refs/heads/fix", commit, action: "update" }]);
  expect(pinned.summary).toBe(
    `Pushes ${short} to refs/heads/fix of ${url}.\n1 commit:\n ${short} Reviewed (lead)\n1 file changed:\n a.txt | +1 -0`,
  );
  await sh("git -C my* commit --allow-empty -m Unreviewed");
  expect(await approve()).toMatch(/has changed since it was shown/);
  expect(subjects()).toEqual(["Upstream change"]);
});

test.concurrent("a line that commits, tags and pushes changes nothing until it is approved", async () => {
  const { sh, hold, remote } = await setUpApprovals();
  const { pinned, approve } = await hold(
    "cd r && echo n > n && git add . && git commit -m New && git tag -a v1 -m One && sleep 1 && git push origin main v1",
  );
  expect(pinned.summary).toMatch(
    /^Pushes what this line commits to refs\/heads\/main.*\(new\) +New.* n \| \+1 -0.*refs\/tags\/v1/s,
  );
  expect(await sh("cd r; ls; git tag; git log --oneline | wc -l")).toBe("a.txt\ndir\n1");
  expect(await approve()).toMatch(/Pushed \w+ to tag v1/);
  expect(remote("show", "v1:n")).toBe("n");
  expect(remote("fsck", "--strict")).toBe("");
});

test.concurrent("a file that changes while the approved line runs is not pushed with its commit", async () => {
  const { team, sh, hold, subjects } = await setUpApprovals();
  await sh("echo mine > r/a.txt");
  const { approve } = await hold(
    "touch begun; for s in 0.1 0.2 0.4 1 2 4 8 16; do [ -e changed ] || sleep $s; done; cd r; git commit -am Mine; git push",
  );
  const ended = approve();
  await until(async () => (await team.files.list()).data.some(({ path }) => path === "begun"));
  await team.files.write("r/a.txt", "someone else's");
  await team.files.write("changed", "");
  expect(await ended).toMatch(
    /Pushing is denied. What it would send to refs\/heads\/main is not what was approved/,
  );
  expect(subjects()).toEqual(["Upstream change"]);
});

test.concurrent("an approved forced push or deletion throws away only what was shown", async () => {
  const { sh, hold, remote, subjects, commitUpstream } = await setUpApprovals();
  await sh("git -C r commit --allow-empty -m Mine");
  const forced = await hold("git -C r push --force");
  expect(forced.pinned.summary).toMatch(/^Force-pushes .* which was at \w+ when last fetched/);
  commitUpstream({ "b.txt": "b\n" });
  expect(await forced.approve()).toMatch(/has moved since it was fetched/);
  expect(subjects()).not.toContain("Mine");

  remote("branch", "old", "main");
  await sh("git -C r fetch");
  const deletion = await hold("git -C r push origin :old");
  expect(deletion.pinned.summary).toMatch(/^Deletes refs\/heads\/old/);
  await deletion.approve();
  expect(remote("branch", "--format=%(refname)")).toBe("refs/heads/main");
});

test.concurrent("a held line reaches no remote before approval, and is refused if it also downloads", async () => {
  const { team, url, bash, hold } = await setUpApprovals();
  const requests = () => requested.filter((path) => path.startsWith(new URL(url).pathname)).length;
  const before = requests();
  for (const download of ["git pull", "f=fetch; git $f 2>/dev/null", `sh -c 'git clone ${url} /s'`]) {
    expect((await bash(`cd r; ${download}; git push`)).text).toMatch(/Nothing was run.*Split it/);
  }
  expect((await team.requests.list({ status: "pending" })).data).toEqual([]);
  const { approve } = await hold("cd r && git commit --allow-empty -m Late && git push");
  expect(requests()).toBe(before);
  expect(await approve()).toMatch(/Pushed/);
});

test.concurrent("a push that the line hides is denied, as is a denied one with options before it", async () => {
  const { url, sh, bash, setRules, remote } = await setUp();
  await setRules({ tool: "bash", content: "git reset --hard*", behavior: "deny" });
  await sh(`git clone ${url} r && cd r && git commit --allow-empty -m Hidden`);
  expect((await bash("cd r; p=push; git $p")).text).toMatch(/Pushing is denied/);
  expect((await bash("git -C r reset --hard HEAD~1")).text).toMatch(/rules deny/);
  expect((await bash("r=reset; git -C r $r --hard HEAD~1")).text).toMatch(/is denied/);
  expect(remote("log", "-1", "--format=%s")).toBe("Upstream change");
});

test.concurrent("pulls by fast-forward and by merge, marks a conflict, and refuses to push from behind", async () => {
  const { url, sh, bash, commitUpstream, remote } = await setUp();
  await sh(`git clone ${url} r`);
  commitUpstream({ "b.txt": "b\n" });
  expect(await sh("cd r; git pull -q && cat b.txt")).toBe("b");

  commitUpstream({ "a.txt": "ONE\ntwo\nthree\n" });
  await sh("cd r; sed -i s/three/3/ a.txt");
  expect((await bash("cd r; git pull")).text).toMatch(/local changes would be overwritten: a.txt/);
  expect((await bash("cd r; git commit -qam Three; git push")).text).toMatch(/rejected.*git pull/);
  expect(await sh("cd r; git pull -q && cat a.txt")).toBe("ONE\ntwo\n3");

  commitUpstream({ "a.txt": "ONE\ntwo\nTHREE\n" });
  expect((await bash("cd r; git pull")).text).toMatch(/CONFLICT in a.txt/);
  expect(await sh("cd r; git merge --abort; git status -s; tail -1 a.txt")).toBe("3");
  expect((await bash("cd r; git pull; cat a.txt; git commit -m x")).text).toMatch(
    /<<<<<<< HEAD\n3\n=======\nTHREE.*Unmerged paths/s,
  );
  await sh("cd r; echo settled > a.txt; git commit -am Settle && git push origin main");
  expect(remote("show", "main:a.txt")).toBe("settled");
  expect(remote("log", "-1", "--format=%p").split(" ")).toHaveLength(2);
});

test.concurrent("works with branches, history and the index", async () => {
  const { url, sh, bash, commitUpstream, remote } = await setUp();
  commitUpstream({ "b.txt": "b\n" });
  await sh(
    `git clone --depth 1 ${url} r && cd r && git checkout -b fix && git mv b.txt c.txt && git rm -r dir && git commit -m Tidy`,
  );
  expect(await sh("cd r; git log --oneline | wc -l; git diff --name-status main...fix")).toBe(
    "2\nD\tb.txt\nA\tc.txt\nD\tdir/secret.txt",
  );
  expect(await sh("cd r; git switch -q main; ls; git show fix:c.txt; git log main..fix --format=%s")).toBe(
    "a.txt\nb.txt\ndir\nb\nTidy",
  );
  expect(
    await sh(
      "cd r; echo x > a.txt; git add a.txt; git restore --staged a.txt; git checkout -- a.txt; git status -s",
    ),
  ).toBe("");
  await sh("cd r; git pull; git push -u origin fix");
  expect(remote("log", "-1", "--format=%s", "fix")).toBe("Tidy");
  expect(
    await sh(`git clone -q ${url} s; cd s; git checkout -q fix; git reset -q --hard HEAD~1; git branch; ls`),
  ).toBe("* fix\n  main\na.txt\nb.txt\ndir");
  expect(
    await sh(
      "git init -q n; cd n; touch o; git add o; git reset; rm o; echo n > n; git add -A; git commit -qm First; git show --stat --oneline",
    ),
  ).toMatch(/First\n n \| \+1 -0\n 1 file changed$/);
  expect((await bash("cd r; git rebase main")).text).toMatch(/no command rebase. It has: clone/);
  expect((await bash("cd r; git log --graph; git log --pretty=full")).text).toMatch(
    /no option --graph.*no format full/s,
  );
  expect(await sh("cd s/dir; git show HEAD:./secret.txt; git show HEAD:b.txt")).toBe("hunter2\nb");
  expect((await bash("git status")).text).toMatch(/not a git repository/);
});

test.concurrent("stashes work and brings it back, and keeps a stash that conflicts", async () => {
  const { url, sh, bash, use } = await setUp();
  await sh(
    `git clone ${url} r && cd r && sed -i s/one/1/ a.txt && touch added loose && git add added && rm -r dir`,
  );
  const before = " M a.txt\nA  added\n D dir/secret.txt\n?? loose";
  expect(
    await sh("cd r; git stash -q; git status -s; git stash -qu -m Loose; git stash list; git status -s"),
  ).toMatch(/^\?\? loose\nstash@\{0\}: On main: Loose\nstash@\{1\}: On main: work since \w+$/);
  expect(
    await sh(`cd r; sed -i s/three/3/ a.txt; git commit -qam Three
      git stash pop -q stash@{1}; git stash pop -q; git stash list; git status -s; cat a.txt`),
  ).toBe(`${before}\n1\ntwo\n3`);
  expect((await bash("cd r; git stash -q -- a.txt; echo x > a.txt; git stash pop")).text).toMatch(
    /would be overwritten: a.txt/,
  );
  expect((await bash("cd r; git commit -qam X; git stash pop; head -2 a.txt; git stash list")).text).toMatch(
    /CONFLICT in a.txt.*kept.\n<<<<<<< HEAD\nx\nstash@\{0\}/s,
  );
  await sh("cd r; git checkout -q a.txt; git stash drop");
  await use("worktree_enter", { name: "w" });
  await sh("cd r; echo mine > a.txt; git stash");
  expect((await use("worktree_close", { name: "w", action: "remove" })).text).toMatch(
    /unmerged git branches or stashes/,
  );
  await use("worktree_close", { name: "w", action: "merge" });
  expect(await sh("cd r; git stash pop -q; cat a.txt")).toBe("mine");
});

test.concurrent("makes tags, and pushes them as tags", async () => {
  const { url, sh, bash, remote } = await setUp();
  expect(
    await sh(`git clone -q ${url} r && cd r && git tag light && git commit -q --allow-empty -m Next && git tag -a v1 -m First &&
      git push -q origin v1 && git push -q origin light && git tag -l 'v*' && git log --format=%s light..v1`),
  ).toBe("v1\nNext");
  expect(remote("for-each-ref", "--format=%(refname) %(subject)")).toBe(
    "refs/heads/main Upstream change\nrefs/tags/light Upstream change\nrefs/tags/v1 First",
  );
  expect(remote("fsck", "--strict")).toBe("");
  expect(
    (await bash("cd r; git tag v1; git tag -d light; git tag light; git push origin light")).text,
  ).toMatch(/'v1' already exists.*has that tag already/s);
});

test.concurrent("deletes from the remote only a ref that is named, and that is there", async () => {
  const { url, sh, textsOf, remote } = await setUp();
  await sh(`git clone -q ${url} r && cd r && git switch -qc fix && git tag v1 && git push -q origin fix v1`);
  const refs = () => remote("for-each-ref", "--format=%(refname:short)").split("\n");
  const lines = ["push origin --delete", "push origin --delete --tags", "tag -d v1; git push origin -d v1"];
  expect(await textsOf(lines.map((line) => `cd r; git ${line}`))).toEqual(
    [/Name each branch/, /Name each branch/, /no refs\/heads\/v1/].map((text) => expect.stringMatching(text)),
  );
  expect(refs()).toEqual(["fix", "main", "v1"]);
  await sh("cd r; git push origin --delete fix refs/tags/v1");
  expect(refs()).toEqual(["main"]);
});

test.concurrent("a shallow clone pulls a named branch, and quiet commands answer as git's do", async () => {
  const { url, sh, commitUpstream } = await setUp();
  await sh(`git clone --depth 1 ${url} r && cd r && git branch x && git branch y && git checkout -b fix`);
  commitUpstream({ "b.txt": "b\n" });
  expect(
    await sh(`cd r; git fetch -q; git diff --name-only origin/main; git pull -q origin main; cat b.txt; git log --oneline x fix | wc -l; git branch -qd x y; git branch
      echo c > b.txt; git diff --quiet; echo $?; git rev-parse -q --verify HEAD | wc -c`),
  ).toBe("b.txt\nb\n2\n* fix\n  main\n1\n41");
});

test.concurrent("commits made in worktrees reach main with the merge", async () => {
  const { url, sh, use, remote } = await setUp();
  await sh(`git clone ${url} r`);
  for (const name of ["one", "three"]) {
    await use("worktree_enter", { name });
    await sh(`cd r; sed -i s/${name}/X/ a.txt; git commit -am 'Change ${name}'`);
  }
  expect((await use("worktree_close", { name: "one", action: "merge" })).text).toMatch(/now on branch main/);
  expect((await use("worktree_close", { name: "three", action: "merge" })).text).toMatch(/by a merge commit/);
  expect(await sh("cd r; git status -s; git log --all --no-merges --oneline | wc -l")).toBe("3");
  await sh("cd r; git push");
  expect(remote("show", "main:a.txt")).toBe("X\ntwo\nX");
  expect(remote("log", "--format=%s", "--no-walk", "main^1", "main^2").split("\n").sort()).toEqual([
    "Change one",
    "Change three",
  ]);
});

test.concurrent("a worktree's commits wait on a branch when main has staged work", async () => {
  const { url, sh, use } = await setUp();
  await sh(`git clone ${url} r`);
  await use("worktree_enter", { name: "w" });
  await sh("cd r; echo four >> a.txt; git commit -am Four");
  await use("worktree_enter", { name: "main" });
  await sh("cd r; git commit --allow-empty -m Moved; touch staged; git add staged");
  expect((await use("worktree_close", { name: "w", action: "merge" })).text).toMatch(/on branch worktree-w/);
  expect(await sh("cd r; git status -s; git log -1 --format=%s worktree-w")).toBe(
    " M a.txt\nA  staged\nFour",
  );
});

test.concurrent("path rules hold through git", async () => {
  const { url, sh, textsOf, setRules, commitUpstream } = await setUp();
  await sh(`git clone ${url} r`);
  commitUpstream({ "a.txt": "new\n", "dir/secret.txt": "hunter3\n" });
  await setRules({ path: "secret.txt", behavior: "deny" });
  const attempts = [
    "show HEAD:dir/secret.txt",
    "log -p",
    "pull",
    "diff HEAD origin/main",
    "checkout origin/main -- .",
    "mv dir d",
    "rm -r dir",
  ];
  const lines = [...attempts.map((words) => `git ${words}`), "cat .git/objects/pack/*.pack", "cp -r .git g"];
  for (const [at, text] of (await textsOf(lines.map((line) => `cd r; ${line}`))).entries()) {
    expect(text, lines[at]).toMatch(/is denied/);
    expect(text, lines[at]).not.toMatch(/hunter/);
  }
  expect(await sh("cd r; git status -s; echo more >> a.txt; git commit -qam More; cat a.txt")).toBe(
    `${LINES}more`,
  );
});

test.concurrent("reaches only the team's remotes, and a failed clone leaves nothing", async () => {
  const { url, sh, bash, textsOf } = await setUp({ "big.bin": Buffer.alloc(21 * 2 ** 20) });
  const refusals = [
    [`${host.url}/acme-other/r.git`, /not an allowed remote/],
    [`${host.url}/acme/../acme-other/r.git`, /not an allowed remote/],
    [`${host.url}/acme/..%2facme-other/r.git`, /not an allowed remote/],
    [`${host.url}/acme/moved.git`, /redirect was refused/],
    [url.replace("//", "//user:password@"), /no credentials in it/],
    [`${host.url}/acme/missing.git`, /no such repository/],
    [url, /too large: one download is limited to 20 MB/],
  ];
  expect(await textsOf(refusals.map(([address]) => `git clone ${address} r`))).toEqual(
    refusals.map(([, message]) => expect.stringMatching(message)),
  );
  const fetching = `export default () => fetch("${host.url}/acme-other/js")`;
  expect((await bash(`echo '${fetching}' > f.js; js f.js; rm f.js`)).text).toMatch(
    /not permitted to access the internet/,
  );
  expect(requested.filter((path) => path.includes("acme-other"))).toEqual([]);
  expect(await sh("ls")).toBe("");
});

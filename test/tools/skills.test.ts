import { abortAllDurableObjects } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { Buffer } from "node:buffer";
import { describe, expect, test } from "vitest";
import { agentDefinition } from "../../src/records/bundles/agents.ts";
import { readSkill } from "../../src/records/bundles/skills.ts";
import { pluginServers } from "../../src/store/plugins.ts";
import { readRegistry, readSkillContent } from "../../src/store/skills.ts";
import { skillsPrompt } from "../../src/tools/builtin/skills.ts";
import { PNG, use } from "../mcp/helpers.ts";
import { admin, newTenant } from "../support/api.ts";
import { newCrew } from "../support/crew.ts";
import { brain, call, gate, script } from "../support/model.ts";

const MANIFEST = ".claude-plugin/plugin.json";

const profile = { lineage: ["lead"], subagent: null };
const bash = (command) => call("bash", { command });
const skillText = (name, description = `About ${name}.`) =>
  `---\nname: ${name}\ndescription: ${description}\n---\nBody of ${name}.\n`;
const skill = (name, more = {}) => ({ files: { "SKILL.md": skillText(name), ...more } });
const plugin = (files = {}, manifest = {}) => ({
  files: { [MANIFEST]: JSON.stringify({ name: "kit", ...manifest }), ...files },
});
const load = (name, file = undefined) => call("load_skill", { name, file });
const encoded = (text, encoding) => ({ base64: Buffer.from(text, encoding).toString("base64") });
const uploads = ({ id }) =>
  env.DB.prepare("SELECT count(*) AS n FROM uploads WHERE tenant = ?").bind(id).first("n");

async function storedFile(tenant, name, path) {
  const [found] = await readRegistry(env.DB, tenant.id, { skills: [name], plugins: [] });
  return (await readSkillContent(env.DB, tenant.id, found, path)).bytes;
}

describe("front matter", () => {
  const read = (content) => readSkill(new Map([["SKILL.md", content]]), "", "triage");
  const around = (yaml) => `---\nname: triage\n${yaml}\n---\nBody`;

  test.each([
    ["a folded description", around("description: >-\n  Sorts: bugs\n  quickly")],
    ["a literal description", around("description: |\n  Sorts: bugs\n  quickly\n")],
    ["a quoted description", around('description: "Sorts: bugs quickly"')],
    ["a colon that YAML forbids", around("description: Sorts: bugs\n  quickly")],
    ["extra keys", around("description: 'Sorts: bugs quickly'\nmetadata:\n  name: other\nlicense: MIT")],
    [
      "an extra key that is not YAML",
      around("argument-hint: [a] [b]\ndescription: >\n  Sorts: bugs quickly"),
    ],
    [
      "CRLF and a BOM",
      `\ufeff${around("description: >\n  Sorts: bugs\n  quickly").replaceAll("\n", "\r\n")}`,
    ],
    ["spaces around the fences", "\n--- \nname: triage\ndescription: 'Sorts: bugs quickly'\n--- "],
    ["UTF-16", encoded(`\ufeff${around("description: 'Sorts: bugs quickly'")}`, "utf16le")],
  ])("reads %s", (_, content) => {
    expect(read(content).header).toMatchObject({
      declared_name: "triage",
      description: "Sorts: bugs quickly",
    });
  });

  test.each([
    ["---\ndescription: x\n---\n", /SKILL.md: .*no name/],
    [around("description:"), /SKILL.md: .*no description/],
    [around("description: [open"), /SKILL.md: The description .* not YAML text/],
    ["# Triage", /SKILL.md: Begin it with front matter/],
    ["---\nname: a\ndescription: never closed", /two lines of ---/],
    [encoded(around("description: café"), "latin1"), /SKILL.md: .*UTF-8/],
  ])("refuses %j", (content, fault) => expect(() => read(content)).toThrow(fault));

  test.each([
    ["description: Posts to #support at once\n# A comment.", "Posts to #support at once"],
    ["description: Posts\n  to #support\nargument-hint: [a] [b]", "Posts to #support"],
    ["description: #support gets it", "#support gets it"],
    ["description: 'Posts' # A comment.", "Posts"],
  ])("reads the # in %j", (yaml, description) =>
    expect(read(around(yaml)).header.description).toBe(description),
  );

  test.each([
    ["name: a", undefined, false],
    ["tools: '*'", undefined, false],
    ["tools: []", [], true],
    ["tools:", [], true],
    [
      "tools: mcp__GitHub__getIssue, mcp__My.Shop__*, mcp__Git*, mcp__*",
      ["mcp__github__getIssue", "mcp__my-shop__*", "mcp__git*", "mcp__*"],
      false,
    ],
  ])("gives an agent with %j its tools", (yaml, tools, read_only) =>
    expect(agentDefinition("a.md", `---\n${yaml}\n---\nGo.`)).toEqual({
      instructions: "Go.",
      tools,
      read_only,
    }),
  );

  test("says what it cuts or ignores", () => {
    const { header, warnings } = read(around(`description: ${"x".repeat(2000)}\nallowed-tools: Bash`));
    expect(header.description).toHaveLength(1024);
    expect(warnings).toEqual([
      expect.stringContaining("first 1024"),
      expect.stringContaining("allowed-tools"),
    ]);
  });
});

describe("uploads", () => {
  test("are listed, replaced whole and deleted, within their tenant", async () => {
    const [tenant, stranger] = [await newTenant(), await newTenant()];
    expect((await tenant.raw("PUT", "/skills/a", skill("a", { "old.md": "x" }))).status).toBe(201);
    expect((await tenant.raw("PUT", "/skills/a", skill("a", { ".\\docs\\new.md": "é" }))).status).toBe(200);
    expect(await tenant.get("/skills/a")).toMatchObject({
      name: "a",
      description: "About a.",
      files: [{ path: "SKILL.md" }, { path: "docs/new.md", size: 2 }],
    });
    expect([await tenant.list("/skills"), await tenant.list("/plugins")]).toMatchObject([
      [{ name: "a" }],
      [],
    ]);
    expect(await uploads(tenant)).toBe(1);
    for (const method of ["GET", "DELETE"])
      expect((await stranger.raw(method, "/skills/a")).status).toBe(404);
    await tenant.delete("/skills/a");
    expect(await uploads(tenant)).toBe(0);
    await tenant.put("/plugins/kit", plugin());
    await admin.delete(`/tenants/${tenant.id}`);
    expect(await uploads(tenant)).toBe(0);
  });

  test("a bad one is refused with its cause, and the one before stands", async () => {
    const tenant = await newTenant();
    await tenant.put("/skills/a", skill("a"));
    const many = Object.fromEntries(Array.from({ length: 2000 }, (_, index) => [`f${index}`, ""]));
    for (const [body, status, words] of [
      [{ files: {} }, 400, "SKILL.md: This file is required"],
      [{ files: { "a/SKILL.md": skillText("a") } }, 400, "The upload has a/SKILL.md"],
      [skill("a", { "../x": "" }), 400, "../x"],
      [skill("a", { "/x": "" }), 400, "/x"],
      [skill("a", { "C:\\x": "" }), 400, "C:/x"],
      [skill("a", { "x\u0000": "" }), 400, "control character"],
      [skill("a", { "./SKILL.md": "" }), 400, "twice"],
      [skill("a", { x: "", "x/y": "" }), 400, "both a file and a folder"],
      [skill("a", { x: { base64: "not base64!" } }), 400, "files.x.base64"],
      [skill("a", { x: 1 }), 400, "files.x"],
      [skill("a", many), 413, "2000 files"],
    ]) {
      const reply = await tenant.raw("PUT", "/skills/a", body);
      expect([reply.status, reply.json.error.message]).toEqual([status, expect.stringContaining(words)]);
    }
    expect((await tenant.get("/skills/a")).files).toHaveLength(1);
    expect(await uploads(tenant)).toBe(1);
  });

  test("large files come back byte for byte, from rows that an export can restore", async () => {
    const tenant = await newTenant();
    const binary = Buffer.alloc(
      2_500_000,
      Uint8Array.from({ length: 251 }, (_, index) => index),
    );
    const texts = { "empty.txt": "", "long.txt": "日本語😀".repeat(20_000), "last.txt": "end" };
    await tenant.put(
      "/skills/a",
      skill("a", { "data.bin": { base64: binary.toString("base64") }, ...texts }),
    );
    expect(binary.equals(await storedFile(tenant, "a", "data.bin"))).toBe(true);
    for (const [path, text] of Object.entries(texts)) {
      expect(new TextDecoder().decode(await storedFile(tenant, "a", path))).toBe(text);
    }
    const longest = await env.DB.prepare("SELECT max(length(base64)) AS n FROM upload_chunks").first("n");
    expect(longest).toBeLessThan(99_000);
  });

  test("one that breaks off changes nothing, and is cleared away later", async () => {
    const tenant = await newTenant();
    await tenant.put("/skills/a", skill("a", { "x.txt": "old" }));
    let batches = 0;
    const DB = {
      prepare: (sql) => env.DB.prepare(sql),
      batch: (statements) =>
        ++batches > 1
          ? Promise.reject(new Error("D1_ERROR: Network connection lost."))
          : env.DB.batch(statements),
    };
    expect((await tenant.on({ DB }).raw("PUT", "/skills/a", skill("a", { "x.txt": "new" }))).status).toBe(
      503,
    );
    expect(new TextDecoder().decode(await storedFile(tenant, "a", "x.txt"))).toBe("old");
    await env.DB.prepare("UPDATE uploads SET created_at = '2020' WHERE tenant = ?").bind(tenant.id).run();
    await tenant.put("/skills/b", skill("b"));
    expect([await uploads(tenant), (await tenant.list("/skills")).length]).toEqual([2, 2]);
  });

  test("of several at once, one stands whole", async () => {
    const tenant = await newTenant();
    await Promise.all(["p", "q", "r"].map((name) => tenant.put("/skills/a", skill(name, { [name]: name }))));
    const { description, files } = await tenant.get("/skills/a");
    expect(description).toBe(`About ${files[1].path}.`);
    expect([files.length, await uploads(tenant)]).toEqual([2, 1]);
  });
});

describe("a team's skills", () => {
  test("are described in the prompt, and loaded on request with their files", async () => {
    const tenant = await newTenant();
    const files = { "docs/api.md": "The API.", "dot.png": { base64: PNG }, "x.bin": { base64: "/wD+" } };
    await tenant.put("/skills/triage", skill("Bug Triage", files));
    await tenant.put("/skills/unused", skill("unused"));
    const lead = script(
      load("triage"),
      [load("bug triage", "./docs/api.md"), load("triage", "dot.png")],
      [load("unused"), load("triage", "../unused/SKILL.md"), load("triage", "x.bin")],
      call("compact", {}),
    );
    const crew = await newCrew({ lead }, { skills: ["triage"] }, { tenant });
    await crew.run();
    const [first, loaded, read, refused] = crew.brains.lead.turns;
    expect(first.system).toContain("- triage: About Bug Triage.");
    expect(JSON.stringify(first.body)).not.toMatch(/Body of|unused/);
    expect(loaded.results[0].text).toMatch(/^Loaded.*docs\/api.md, dot.png, x.bin.\n\nBody of Bug Triage.$/);
    expect(read.results[0].text).toMatch(/\nThe API.$/);
    expect(JSON.stringify(read.body)).toContain(PNG);
    expect(refused.results).toMatchObject(
      ["Its skills are: triage.", "has no file", "cannot be shown"].map((words) => ({
        is_error: true,
        text: expect.stringContaining(words),
      })),
    );
    expect(crew.brains.lead.turns.at(-1).heard).toMatch(/had loaded these skills.*triage/);
  });

  test("that are uploaded in mid-query leave the prompt as it is, even after a restart", async () => {
    const [tenant, hold] = [await newTenant(), gate()];
    const upload = (description) =>
      tenant.put("/skills/a", {
        files: { "SKILL.md": `---\nname: a\ndescription: ${description}\n---\nGo.` },
      });
    await upload("first-words");
    const crew = await newCrew({ lead: script(hold.hold("Never heard.")) }, { skills: ["a"] }, { tenant });
    const job = await crew.start();
    await hold.reached();
    await upload("second-words");
    await abortAllDurableObjects();
    hold.open();
    await crew.end(job);
    await crew.run();
    const described = crew.brains.lead.turns.map(({ system }) => system.match(/\w+-words/)[0]);
    expect(described).toEqual(["first-words", "first-words", "second-words"]);
  });

  test("are files under .skills/, read-only, that follow each upload", async () => {
    const tenant = await newTenant();
    const files = {
      "sum.sh": "#!/bin/sh\necho $((20 + 22))",
      "lib/n.js": "export default 7",
      empty: "",
      big: "ab".repeat(1_500_000),
    };
    await tenant.put("/skills/a", skill("a", files));
    await tenant.put("/plugins/a", plugin({ "note.md": "The plugin's." }));
    const crew = await newCrew({ lead: script() }, { skills: ["a"], plugins: ["a"] }, { tenant });
    const texts = async (...calls) => (await use(crew, ...calls)).map(({ text }) => text);
    const matching = (...patterns) => patterns.map((pattern) => expect.stringMatching(pattern));
    const read = (path) => call("read_file", { path });
    expect(
      await texts(
        read(".skills/a.plugin/note.md"),
        bash("cd .skills/a && ./sum.sh && wc -c < big && echo */*.js"),
        call("run_js", { code: 'import n from "./.skills/a/lib/n.js"; console.log(n * 2)' }),
        call("write_file", { path: ".skills/a/new", content: "" }),
        bash(
          "rm -r .skills/a || cp -r .skills/a/lib lib; git init -q; find . -name '*.js'; git status --short",
        ),
        bash("grep -rl 'export default' . .skills/a/lib"),
      ),
    ).toEqual(
      matching(
        /The plugin's/,
        /42\n3000000\nlib\/n.js$/,
        /14/,
        /read-only/,
        /\n.\/lib\/n.js\n\?\? lib\/(n.js)?\n\[stderr.*read-only/s,
        /^[^\n]*\n.\/lib\/n.js\n.skills\/a\/lib\/n.js$/,
      ),
    );
    expect(await crew.list("/files?prefix=.skills")).toEqual([]);
    expect((await tenant.raw("GET", "/skills/a/files/lib/n.js")).text).toBe(files["lib/n.js"]);
    expect((await tenant.raw("GET", "/skills/a/files/nope")).status).toBe(404);

    await tenant.put("/skills/a", skill("a", { "sum.sh": "echo new", own: "The skill's." }));
    await tenant.delete("/plugins/a");
    await crew.write(".skills/a/own", "The team's.");
    expect(
      await texts(
        bash("ls .skills; ls .skills/a | tr A-Z a-z | sort; sh .skills/a/sum.sh; cat .skills/a/own"),
      ),
    ).toEqual(matching(/0.\na\nown\nskill.md\nsum.sh\nnew\nThe team's.$/));
  });

  test("with Python in them bring a warning, unless the team has a runner", async () => {
    const tenant = await newTenant();
    await tenant.put("/skills/a", skill("a", { "scripts/fill.py": "" }));
    await tenant.put("/skills/b", skill("b", { "scripts/fill.sh": "" }));
    const warnings = async (more) =>
      (await tenant.put("/teams/crew?dry_run=true", { skills: ["a", "b"], ...more })).warnings.filter((it) =>
        it.includes("scripts"),
      );
    expect(await warnings({})).toEqual([
      expect.stringMatching(/skill a .*scripts\/fill.py.*runner: default/),
    ]);
    expect(await warnings({ runner: "default" })).toEqual([]);
  });

  test("load whole, or their upload says that they do not", async () => {
    const tenant = await newTenant();
    const upload = (name, characters) =>
      tenant.put(`/skills/${name}`, { files: { "SKILL.md": skillText(name) + "x".repeat(characters) } });
    expect((await upload("long", 99_000)).warnings).toEqual([]);
    expect((await upload("longer", 101_000)).warnings).toEqual([
      expect.stringContaining("shows only 100,000"),
    ]);
    const crew = await newCrew({ lead: script() }, { skills: ["long"] }, { tenant });
    expect((await use(crew, load("long")))[0].text).toMatch(/\nx{99000}$/);
  });

  test("must exist when the file is applied, and may be replaced or deleted afterwards", async () => {
    const tenant = await newTenant();
    const config = { skills: ["a"], plugins: ["kit"] };
    const { json } = await tenant.raw("PUT", "/teams/crew", config);
    expect(json.error.details.map((problem) => problem.path)).toEqual(["skills[0]", "plugins[0]"]);

    await tenant.put("/skills/a", skill("a"));
    await tenant.put("/plugins/kit", plugin());
    const crew = await newCrew({ lead: script("One.", load("a"), "Two.", load("a")) }, config, { tenant });
    await crew.run();
    await tenant.put("/skills/a", { files: { "SKILL.md": `${skillText("a")}More.` } });
    await crew.run();
    const { turns } = crew.brains.lead;
    expect([turns[1].extendsPrevious, turns[2].results[0].text]).toEqual([
      true,
      expect.stringContaining("More."),
    ]);
    await tenant.delete("/skills/a");
    await tenant.delete("/plugins/kit");
    expect((await crew.run()).status).toBe("completed");
    expect(turns.at(-1).system).not.toContain("About a.");
    expect(turns.at(-1).results[0].text).toContain("has no skill");
  });

  test("cost a team without any neither a tool nor a query", async () => {
    const crew = await newCrew({ lead: script() });
    await crew.run();
    expect(crew.brains.lead.turns[0].tools).not.toContain("load_skill");
    const config = { skills: [], plugins: [], members: [] };
    expect(await skillsPrompt({ env: { DB: null }, identity: crew.identity, config, profile })).toBe("");
    expect(await pluginServers(null, crew.identity.tenant, [])).toEqual([]);
  });

  test("share a bounded registry, and are limited in number", async () => {
    const tenant = await newTenant();
    const long = Array.from({ length: 290 }, (_, n) => [
      `skills/s${n}/SKILL.md`,
      skillText("s", "x".repeat(1000)),
    ]);
    for (const name of ["kit", "more"])
      await tenant.put(`/plugins/${name}`, plugin(Object.fromEntries(long)));
    await tenant.put("/skills/a", {
      files: { "SKILL.md": skillText("a", "Short.\ndisable-model-invocation: true") },
    });
    const config = { skills: ["a"], plugins: ["kit"], members: [] };
    const text = await skillsPrompt({ env, identity: { tenant: tenant.id }, config, profile });
    expect(text.match(/^- /gm)).toHaveLength(291);
    expect(text).toContain("- a (only when a person asks for it): Short.\n");
    expect(text.length).toBeLessThan(65_000);
    expect((await tenant.raw("PUT", "/teams/crew", { plugins: ["kit", "more"] })).text).toContain(
      "at most 500",
    );
  });
});

describe("plugins", () => {
  test("bring their skills, under the plugin's name", async () => {
    const tenant = await newTenant();
    const files = {
      "skills/greet/SKILL.md": skillText("greet"),
      "skills/greet/templates/SKILL.md": "A template, with no front matter.",
      "skills/office/file/SKILL.md": skillText("file"),
      "extra/wave/SKILL.md": skillText("wave"),
      "shared/tone.md": "Be warm.",
    };
    const { skills } = await tenant.put("/plugins/kit", plugin(files, { skills: "./extra/" }));
    expect(skills).toEqual(["kit:wave", "kit:greet", "kit:file"]);
    await tenant.put("/plugins/rival", plugin({ "skills/wave/SKILL.md": skillText("wave") }));
    const shared = ["../../shared/tone.md", "${CLAUDE_PLUGIN_ROOT}/shared/tone.md"].map((path) =>
      load("greet", path),
    );
    const lead = script([load("kit:greet"), ...shared, load("wave")]);
    const crew = await newCrew({ lead }, { plugins: ["kit", "rival"] }, { tenant });
    await crew.run();
    const [before, after] = crew.brains.lead.turns;
    expect(before.system).toContain("- kit:greet: About greet.");
    expect(after.results.map((result) => result.text)).toEqual(
      ["templates/SKILL.md.\n\nBody of greet.", "Be warm.", "Be warm.", "kit:wave, rival:wave"].map((words) =>
        expect.stringContaining(words),
      ),
    );
  });

  test("need no manifest, and bring their commands as skills", async () => {
    const tenant = await newTenant();
    const files = {
      "skills/greet/SKILL.md": `${skillText("greet")}Run \${CLAUDE_SKILL_DIR}/a.sh, {baseDir}/b.sh and $CLAUDE_PLUGIN_ROOT/c.sh. Keep \${baseDir}.`,
      "commands/greet.md": "Its name is taken.",
      "commands/git/tidy.md": "# Tidy the log\nSort $ARGUMENTS by date. Now: !`git log`",
      "commands/README.md": "Not a command.",
    };
    expect(await tenant.put("/plugins/kit", { files })).toMatchObject({
      skills: ["kit:greet", "kit:git:tidy"],
      warnings: [expect.stringContaining("commands/greet.md: It is left out")],
    });
    const crew = await newCrew({ lead: script() }, { plugins: ["kit"] }, { tenant });
    const [greet, tidy] = await use(
      crew,
      load("greet"),
      call("load_skill", { name: "tidy", arguments: "$&.md" }),
    );
    expect(crew.brains.lead.turns[0].system).toContain("- kit:git:tidy: Tidy the log");
    expect(greet.text).toContain(
      "Run .skills/kit/skills/greet/a.sh, .skills/kit/skills/greet/b.sh and .skills/kit/c.sh. Keep ${baseDir}.",
    );
    expect(tidy.text).toMatch(/run that command with bash.*Sort \$&.md by date/s);
    const empty = await tenant.put(
      "/plugins/lsp",
      plugin({ "README.md": "" }, { commands: "./cmds/", agents: ["a.md"] }),
    );
    expect(empty.warnings).toEqual(
      ["gives a team nothing", 'no commands at "cmds"', 'no agents at "a.md"'].map((words) =>
        expect.stringContaining(words),
      ),
    );
  });

  test("bring their agents, which run as subagents with their own instructions and tools", async () => {
    const tenant = await newTenant();
    const critic =
      "---\nname: critic\ndescription: Finds faults.\ntools: Read, Grep, Agent(kit:other)\nmodel: inherit\n---\nBe harsh.";
    const files = {
      "agents/c.md": critic,
      "agents/mute.md": "---\ntools: []\n---\nThink.",
      "skills/greet/SKILL.md": skillText("greet"),
    };
    expect(await tenant.put("/plugins/kit", { files })).toMatchObject({
      agents: ["kit:critic", "kit:mute"],
      warnings: [],
    });
    const helper = brain(script(bash("echo > f"), "Faulty."));
    const helped = helper.turns;
    const mute = brain(script("Thought."));
    const lead = script([
      call("subagent", { agent: "critic", prompt: `Look. ${helper.mark}` }),
      call("subagent", { agent: "x", prompt: "Look." }),
      call("subagent", { agent: "mute", prompt: mute.mark }),
    ]);
    const crew = await newCrew({ lead }, { plugins: ["kit"] }, { tenant });
    await crew.run();
    const { turns } = crew.brains.lead;
    expect(turns[0].system).toContain("- kit:critic: Finds faults.");
    expect(helped[0].heard).toContain("Be harsh.\n\n# Your task\nLook.");
    expect(helped[0].tools.filter((name) => name !== "read_output").sort()).toEqual(["bash", "read_file"]);
    expect(mute.turns[0].tools.filter((name) => name !== "read_output")).toEqual([]);
    expect(helped[0].system).not.toContain("load_skill");
    expect([helped[1].results[0].is_error, await crew.read("f")]).toEqual([true, null]);
    expect(turns.at(-1).results.map(({ text }) => text)).toEqual(
      ["Faulty.", "Give one of: kit:critic", "Thought."].map((words) => expect.stringContaining(words)),
    );
  });

  test("give their servers, with variables as secrets", async () => {
    const tenant = await newTenant();
    const headers = {
      Authorization: "Bearer ${SHOP}",
      "x-region": "${REGION:-eu}",
      "x-id": "${user_config.id}",
    };
    const files = {
      ".mcp.json": `\ufeff${JSON.stringify({ "My Shop": { url: "https://shop.test/mcp", headers } })}`,
    };
    const mcpServers = {
      own: { command: "node", args: ["${CLAUDE_PLUGIN_ROOT}/serve.js"] },
      docs: {
        type: "http",
        url: "${DOCS:-https://docs.test}/mcp",
        headers: { "x-key": "${KEY:-none}" },
        oauth: { clientId: "c1" },
      },
    };
    const { warnings } = await tenant.put("/plugins/kit", plugin(files, { mcpServers }));
    expect(warnings.at(-1)).toMatch(/KEY.* the host in \$\{secret:DOCS\}, or by default to docs.test.$/);
    const servers = () => pluginServers(env.DB, tenant.id, ["kit", "gone"]);
    const resolved = { Authorization: "Bearer ${secret:SHOP}", "x-region": "eu", "x-id": "${secret:id}" };
    expect(await servers()).toEqual([
      {
        plugin: "kit",
        server: { name: "my-shop", url: "https://shop.test/mcp", headers: resolved, read_only: [] },
      },
      { plugin: "kit", server: expect.objectContaining({ name: "own", args: [".skills/kit/serve.js"] }) },
      {
        plugin: "kit",
        server: {
          name: "docs",
          url: "https://docs.test/mcp",
          headers: { "x-key": "none" },
          client_id: "c1",
          read_only: [],
        },
      },
    ]);
    await tenant.put("/secrets/REGION", { value: "us" });
    expect((await servers())[0].server.headers["x-region"]).toBe("${secret:REGION}");
  });

  test("say what cannot run, and which secrets go where", async () => {
    const tenant = await newTenant();
    await tenant.put("/secrets/SHOP", { value: "shop-token" });
    const mcpServers = {
      shop: { url: "https://known.test@shop.test/mcp?k=${secret:SHOP}", headers: { "x-key": "${LATER}" } },
      packed: { type: "stdio" },
      old: { type: "sse", url: "https://old.test/sse" },
      odd: { url: "ftp://odd.test" },
    };
    const files = {
      ".mcp.json": JSON.stringify({ mcpServers }),
      "themes/dark.json": "",
    };
    const { unsupported, ...uploaded } = await tenant.put(
      "/plugins/kit",
      plugin(files, { hooks: { Stop: [] } }),
    );
    expect(uploaded.warnings).toEqual([
      expect.stringMatching(/SHOP.* to shop.test/),
      expect.stringMatching(/LATER.* to shop.test/),
    ]);
    const names = [`hooks in ${MANIFEST}`, "themes/dark.json", "packed", "old", "odd"];
    expect(unsupported.flatMap((part) => part.names)).toEqual(names);
    const { warnings } = await tenant.put("/teams/crew?dry_run=true", { plugins: ["kit"] });
    const flows = ["sends the secret SHOP to shop.test.", "will send the secret LATER to shop.test, once"];
    expect(warnings).toEqual([...names, ...flows].map((words) => expect.stringContaining(words)));
    const mcp_servers = [{ name: "shop", url: "https://own.test/mcp" }];
    const overridden = await tenant.put("/teams/crew?dry_run=true", { plugins: ["kit"], mcp_servers });
    expect(overridden.warnings.slice(names.length)).toEqual([expect.stringContaining("shop is left out")]);
  });

  test("are refused by file and field", async () => {
    const tenant = await newTenant();
    const twins = { "skills/a/x/SKILL.md": skillText("x"), "skills/b/x/SKILL.md": skillText("x") };
    for (const [body, words] of [
      [{ files: { "plugin.json": "{}" } }, `${MANIFEST}: This file is required`],
      [plugin({ [MANIFEST]: "{" }), `${MANIFEST}: It is not valid JSON`],
      [plugin({ [MANIFEST]: "{}" }), `${MANIFEST}: name`],
      [plugin({ ".mcp.json": "[]" }), ".mcp.json: Must be a JSON object"],
      [plugin({}, { mcpServers: "./servers.json" }), "servers.json: This file is required"],
      [plugin({}, { skills: ["./nowhere"] }), "nowhere"],
      [
        plugin({ "skills/a/SKILL.md": "---\nname: a\n---\n" }),
        "skills/a/SKILL.md: Its front matter has no description",
      ],
      [plugin(twins), "would both be kit:x"],
    ]) {
      const reply = await tenant.raw("PUT", "/plugins/kit", body);
      expect([reply.status, reply.json.error.message]).toEqual([400, expect.stringContaining(words)]);
    }
    expect(await uploads(tenant)).toBe(0);
  });
});

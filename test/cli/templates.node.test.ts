import { execFile } from "node:child_process";
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, expect, test } from "vitest";
import { ROOT } from "../../src/cli/package.ts";
import { runInProcess } from "../support/command.ts";
import { cleanEnvironment, scratchFolder, startServer } from "../support/server.ts";

const cwd = scratchFolder();
cpSync(join(ROOT, "examples/customer-teams"), cwd, { recursive: true });
const server = await startServer({ cwd, scripted: true, args: ["--empty", "--script", "script.yaml"] });
afterAll(() => server.stop());

const kumi = (...args) => runInProcess(args, { cwd });

test("the example publishes a prompt, tries it on one customer, and rolls it out and back", async () => {
  const env = { ...cleanEnvironment(), KUMI: `${process.execPath} ${join(ROOT, "bin/kumi.js")}` };
  const { stdout } = await promisify(execFile)("sh", ["demo.sh"], { cwd, env });
  expect(stdout).toContain("The rollout of version 2 to teas is completed: 1 updated");
  expect(stdout).toContain(
    "+instructions: You answer the shoppers of Hill Teas. Be friendly. Give the order number",
  );
  expect(stdout).toMatch(/^1 \(current\) +1 +1 +0 +0 +0 +\$\S+ +\S+\n2 +1 +1 +0/m);
  expect(stdout).toContain("to all teams is completed: 1 updated, 1 had it already, 0 failed.");
  expect(stdout).toMatch(/^3 +\S+ +rollout_\w+ +support 1 +instructions$/m);
  expect(stdout).toMatch(/^req_\w+ +teas\/support +shopper-1 +\S+ +refund \{"order":"1007"\}$/m);
}, 240_000);

test("a job's case gets its template's skills, but only with the admin token, and then replays", async () => {
  const teas = server.admin.asTenant("teas");
  const [open] = (await teas.team("support").jobs.list({ order: "desc", limit: 1 })).data;
  await teas.team("support").jobs.cancel(open.id);
  const { key } = await teas.keys.create({ name: "own", scopes: ["manage"] });
  const asTenant = await runInProcess(["record", "--url", server.url, "--key", key]);
  expect(asTenant).toMatchObject({
    code: 0,
    stderr: expect.stringContaining(
      "Copy skills/refunds into the case yourself. This needs the admin token.",
    ),
  });

  await kumi("record", "--tenant", "teas", "--out", "case");
  const [recorded, shared] = ["case", "."].map((root) =>
    readFileSync(join(cwd, root, "skills/refunds/SKILL.md"), "utf8"),
  );
  expect(recorded).toBe(shared);
  expect(await kumi("replay", "case")).toMatchObject({ code: 0 });
});

test("a tenant whose variables do not fit is not created", async () => {
  await server.admin.template("plain").publish({ variables: { shop: {} }, instructions: "${var:shop}" });
  const { code, stderr } = await kumi("tenant", "create", "acme", "--template", "plain");
  expect([code, stderr]).toEqual([2, "variables.shop: The template needs this variable. Add it.\n"]);
  await expect(server.admin.tenants.get("acme")).rejects.toMatchObject({ status: 404 });
});

test("diff shows what a file would change, and rollback goes back one version", async () => {
  const team = server.kumi.team("crew");
  for (const instructions of ["first", "second"]) await team.apply({ instructions });
  writeFileSync(join(cwd, "crew.yaml"), "instructions: third\n");
  expect((await kumi("diff", "crew.yaml")).stdout).toMatch(
    /^--- version 2\n\+\+\+ crew.yaml\n.*\n-instructions: second\n\+instructions: third/,
  );
  expect((await kumi("rollback")).stdout).toBe("Rolled crew back to the file of version 1, as version 3.\n");
  expect((await team.get()).config.instructions).toBe("first");
});

test("the manual's template and the file that follows it work together", async () => {
  const page = readFileSync(join(ROOT, "docs/templates.md"), "utf8");
  const [template, follower] = [...page.matchAll(/^```yml\n(.*?)^```$/gms)].map(([, text]) => text);
  writeFileSync(join(cwd, "manual.yaml"), template);
  writeFileSync(join(cwd, "follower.yaml"), follower.replace("template: support", "template: manual"));
  expect((await kumi("template", "apply", "manual.yaml")).stdout).toBe("Published manual, version 1.\n");
  const { config } = JSON.parse((await kumi("apply", "follower.yaml", "--json")).stdout);
  expect(config.instructions).toBe("You answer the shoppers of Acme Teas. Be friendly.");
});

test("fill gives the file that the server would, and a template is not taken for a team file", async () => {
  const variables = { shop: "A: ${var:tone}", account: "1/2" };
  const flags = Object.entries(variables).flatMap(([name, value]) => ["--set", `${name}=${value}`]);
  const { stdout } = await kumi("template", "fill", ...flags);
  await server.kumi.secrets.set("PRODUCT_TOKEN", "not-a-token");
  await server.kumi.skills.save("refunds", { "SKILL.md": "---\nname: refunds\ndescription: Refunds.\n---" });
  await server.admin.template("filled").publish(readFileSync(join(cwd, "template.yaml"), "utf8"));
  const tried = (file) => server.kumi.team("trial").apply(file, { dry_run: true });
  expect((await tried(stdout)).config).toEqual((await tried({ template: "filled", variables })).config);

  expect(await kumi("template", "fill", "--set", "shop=A", "--set", "acount=1")).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/no variable acount.*\n.*variables.account: It has no default/),
  });
  expect((await kumi("check", "template.yaml")).stderr).toContain("4:1: variables: This file is a template.");
});

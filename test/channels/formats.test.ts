import * as fc from "fast-check";
import { afterEach, describe, expect, it, vi } from "vitest";
import {
  isFromGitHub,
  isFromSlack,
  isStandardWebhook,
  standardHeaders,
} from "../../src/channels/signatures.ts";
import { approvalMessages } from "../../src/channels/slack/messages.ts";
import { defusePings, markdownPieces, splitText } from "../../src/channels/slack/text.ts";
import { plainText } from "../../src/channels/slack/visible-text.ts";
import { cronFault, nextDue } from "../../src/util/cron.ts";

const SEEDED = { seed: 1, numRuns: 200 };
const signed = (body, headers) => ({ body: new TextEncoder().encode(body), headers: new Headers(headers) });
const setClock = (seconds) => vi.useFakeTimers({ now: seconds * 1000, toFake: ["Date"] });

afterEach(() => vi.useRealTimers());

describe("the published signature vectors", () => {
  it("GitHub's", async () => {
    const secret = "It's a Secret to Everybody";
    const headers = {
      "x-hub-signature-256": "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17",
    };
    expect(await isFromGitHub(secret, signed("Hello, World!", headers))).toBe(true);
    expect(await isFromGitHub(secret, signed("Hello, World?", headers))).toBe(false);
    expect(await isFromGitHub(secret, signed("Hello, World!", {}))).toBe(false);
  });

  it("Slack's, for five minutes either way", async () => {
    const request = signed(
      "token=xyzz0WbapA4vBCDEFasx0q6G&team_id=T1DC2JH3J&team_domain=testteamnow&channel_id=G8PSS9T3V&channel_name=foobar&user_id=U2CERLKJA&user_name=roadrunner&command=%2Fwebhook-collect&text=&response_url=https%3A%2F%2Fhooks.slack.com%2Fcommands%2FT1DC2JH3J%2F397700885554%2F96rGlfmibIGlgcZRskXaIFfN&trigger_id=398738663015.47445629121.803a0bc887a14d10d2c447fce8b6703c",
      {
        "x-slack-request-timestamp": "1531420618",
        "x-slack-signature": "v0=a2114d57b48eac39b9ad189dd8316235a7b4a8d21a10bd27519666489c69b503",
      },
    );
    const verdicts = [];
    for (const age of [-301, -300, 0, 300, 301]) {
      setClock(1531420618 + age);
      verdicts.push(await isFromSlack("8f742231b10e8888abcd99yyyzzz85a5", request));
    }
    expect(verdicts).toEqual([false, true, true, true, false]);
  });

  it("Standard Webhooks', in both directions", () => {
    const [secret, body] = ["whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", '{"test": 2432232314}'];
    const headers = {
      "webhook-id": "msg_p5jXN8AQM9LWM0D4loKWxJek",
      "webhook-timestamp": "1614265330",
      "webhook-signature": "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=",
    };
    const rotated = { ...headers, "webhook-signature": `v1,b2xk ${headers["webhook-signature"]}` };
    setClock(1614265330);
    expect(standardHeaders(secret, headers["webhook-id"], body)).toEqual(headers);
    expect(isStandardWebhook(secret, signed(body, rotated))).toBe(true);
    expect(isStandardWebhook(secret, signed(`${body} `, headers))).toBe(false);
    setClock(1614265330 + 301);
    expect(isStandardWebhook(secret, signed(body, headers))).toBe(false);
  });
});

describe("due times", () => {
  const NEW_YORK = "America/New_York";
  it.each([
    ["a skipped hour", "30 2 * * *", NEW_YORK, "2027-03-13T12:00", ["03-14T07:00", "03-15T06:30"]],
    ["a repeated hour", "30 1 * * *", NEW_YORK, "2027-11-06T12:00", ["11-07T05:30", "11-08T06:30"]],
    [
      "a list in a repeated hour",
      "0,30 1 * * *",
      NEW_YORK,
      "2027-11-07T05:10",
      ["11-07T05:30", "11-08T06:00"],
    ],
    ["inside the repeat", "30 1 * * *", NEW_YORK, "2027-11-07T06:10", ["11-08T06:30"]],
    [
      "hourly through the repeat",
      "0 * * * *",
      NEW_YORK,
      "2027-11-07T04:30",
      ["11-07T05:00", "11-07T06:00", "11-07T07:00"],
    ],
    ["names", "0 7 * jan MON-FRI", "Asia/Tokyo", "2027-01-01T00:00", ["01-03T22:00", "01-04T22:00"]],
    ["Sunday as 0", "0 0 * * 0", "UTC", "2027-01-01T00:00", ["01-03T00:00"]],
    ["Sunday as 7", "0 0 * * 7", "UTC", "2027-01-01T00:00", ["01-03T00:00"]],
    ["a day or a weekday", "0 0 13 * 5", "UTC", "2027-01-07T00:00", ["01-08T00:00", "01-13T00:00"]],
    ["a step from a start", "5/30 * * * *", "UTC", "2027-01-01T00:00", ["01-01T00:05", "01-01T00:35"]],
  ])("%s", (_, cron, timezone, from, expected) => {
    let time = Date.parse(`${from}Z`);
    const times = expected.map(() => {
      time = nextDue({ cron, timezone }, time);
      return new Date(time).toISOString().slice(5, 16);
    });
    expect(times).toEqual(expected);
  });

  it.each(["2031-05-01T09:00:00", "2031-05-01T09:00", "2031-05-01T00:00:00Z", "2031-04-30T19:00:00-05:00"])(
    "reads %s in Tokyo, once",
    (at) => {
      const due = Date.parse("2031-05-01T00:00:00Z");
      expect([due - 1, due].map((after) => nextDue({ at, timezone: "Asia/Tokyo" }, after))).toEqual([
        due,
        null,
      ]);
    },
  );

  it.each(["", "0 0 30 2 *", "61 * * * *", "* * * * * *", "*/0 * * * *", "2031-01-01T00:00:00", "@reboot"])(
    "finds fault with %j",
    (cron) => expect(cronFault(cron)).toMatch(/never fires|not a cron expression/),
  );
});

describe("text for Slack", () => {
  const PIECES = [
    "<!channel>",
    "<!here|x>",
    "<@U1>",
    "<!subteam^S1>",
    "<",
    ">",
    "!",
    "@",
    "here",
    "&",
    "`",
    "```",
    " ",
    "\n",
    "🍵",
    "\u202e",
    "a".repeat(900),
  ];
  const awkward = fc
    .array(fc.constantFrom(...PIECES), { maxLength: 150, size: "max" })
    .map((parts) => parts.join(""));

  it("can never ping", async () => {
    const check = (text) => {
      expect(defusePings(text)).not.toMatch(/<[!@]|(?<!\w)@here\b/);
    };
    await fc.assert(fc.property(awkward, check), SEEDED);
    expect(defusePings("<!DOCTYPE <!here> [x](!here)")).not.toMatch(/<!here|\(!/);
  });

  it("leaves ordinary Markdown alone", () => {
    const text = "> a & b\n\n`x < y` <!-- c --> [d](https://example.com/@here) me@here.example";
    expect(markdownPieces(text)).toEqual([text]);
  });

  it("is split whole, and never inside a character", async () => {
    const check = (text) => {
      const pieces = splitText(text, 101);
      expect(pieces.join("")).toBe(text);
      expect(pieces.every((piece) => piece.length <= 101 && piece.isWellFormed())).toBe(true);
    };
    await fc.assert(fc.property(awkward, check), SEEDED);
  });

  it("closes and reopens a code block that spans messages", () => {
    const pieces = markdownPieces(`\`\`\`ts\n${"const a = 1;\n".repeat(2000)}\`\`\``);
    expect(pieces).toHaveLength(3);
    for (const piece of pieces) expect(piece).toMatch(/^```ts\n(const a = 1;\n)+```$/);
    expect(pieces.join("").split("const")).toHaveLength(2001);
  });

  const request = (input) => ({
    id: "req_1",
    kind: "tool_approval",
    status: "pending",
    from: "lead",
    payload: { tool: "t", input },
  });

  it("shows an approver the exact input", async () => {
    const check = (text) => {
      const blocks = approvalMessages(request({ text }), []).flatMap((message) => message.blocks);
      const sections = blocks.slice(1, -1).map((block) => block.text.text);
      const shown = sections.map((section) => section.slice(4, -4)).join("");
      expect(sections.every((section) => section.length <= 3000)).toBe(true);
      expect(shown).not.toMatch(/```|[<>\u202e]/);
      expect(JSON.parse(plainText(shown))).toEqual({ text });
      expect(blocks.at(-1).type).toBe("actions");
    };
    await fc.assert(fc.property(awkward, check), SEEDED);
  });

  it("shows a call's worktree but not its URL, and spells out what is invisible in a plan or a reason", () => {
    const payload = {
      input: {},
      plan: "a\u202eb",
      intent: "a\u202eb",
      worktree: "fix",
      destination: "/hook/key",
    };
    const shown = (kind) =>
      approvalMessages({ ...request({}), kind, payload }, [])[0]
        .blocks.map(({ text }) => text?.text)
        .join();
    expect(shown("tool_approval")).toMatch(/in the worktree `fix`.*a\\u202eb/s);
    expect(shown("tool_approval")).not.toContain("/hook/key");
    expect(shown("plan_approval")).toContain("a\\u202eb");
  });

  it("offers no button for what it cannot show", () => {
    const messages = JSON.stringify(approvalMessages(request({ text: "a".repeat(200_000) }), []));
    expect(messages).toContain("too long to show");
    expect(messages).not.toContain("button");
  });
});

it("reads the names of months and days in full", () => {
  const next = nextDue({ cron: "0 0 * February Tuesday-Friday", timezone: "UTC" }, Date.parse("2027-01-01"));
  expect(next).toBe(Date.parse("2027-02-02"));
});

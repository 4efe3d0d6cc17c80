import { sleep } from "../../support/model-brains.ts";

const ATTEMPTS = 200;
const PAUSE_MS = 500;
const decoder = new TextDecoder();

export type Send = (request: Request) => Promise<Response>;

/** A caller of the HTTP API that expects outages: `ask` tries once, and the rest go on until they get an answer. */
export class Caller {
  readonly url: string;
  readonly key: string;
  readonly #send: Send;

  constructor(send: Send, url: string, key: string) {
    this.#send = send;
    this.url = url;
    this.key = key;
  }

  at(path: string, key = this.key): Caller {
    return new Caller(this.#send, this.url + path, key);
  }

  /** A broken connection reads as 503. */
  async ask(method: string, path: string, body: unknown = undefined, headers = {}) {
    const request = new Request(this.url + path, {
      method,
      headers: { authorization: `Bearer ${this.key}`, ...headers },
      body: typeof body === "string" ? body : JSON.stringify(body),
    });
    const read = async (response: Response) => ({
      response,
      text: decoder.decode(await response.arrayBuffer()),
    });
    const answer = await this.#send(request)
      .then(read, () => null)
      .catch(() => null);
    if (!answer) return { status: 503, text: "", json: undefined };
    const { response, text } = answer;
    if (response.status === 500) throw new Error(`${method} ${path} gave 500.`);
    const isJson = response.headers.get("content-type")?.includes("json");
    return { status: response.status, text, json: isJson ? JSON.parse(text) : undefined };
  }

  async insist(method: string, path: string, body: unknown = undefined, headers = {}) {
    for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
      const reply = await this.ask(method, path, body, headers);
      if (reply.status !== 503) return reply;
      await sleep(PAUSE_MS);
    }
    throw new Error(`${method} ${path} never got an answer.`);
  }

  /** The body of a 2xx. Any other answer throws. */
  async must(method: string, path: string, body: unknown = undefined, headers = {}) {
    const { status, text, json } = await this.insist(method, path, body, headers);
    if (status >= 300) throw new Error(`${method} ${path} gave ${status}: ${text.slice(0, 300)}`);
    return json ?? text;
  }

  async list(path: string, query = {}) {
    const items = [];
    for (let cursor = ""; cursor !== null; ) {
      const page = await this.must(
        "GET",
        `${path}?${new URLSearchParams({ ...query, limit: "1000", cursor })}`,
      );
      items.push(...page.data);
      cursor = page.next_cursor;
    }
    return items;
  }
}

export type Sdk = typeof import("@modelcontextprotocol/client");

/** The client takes over 100 ms to load, so only work that talks to a server pays for it. */
export function loadSdk(): Promise<Sdk> {
  return import("@modelcontextprotocol/client");
}

/** The parts of Node's modules that the Worker uses. Node's own types would clash with those of Workers. */

declare module "node:crypto" {
  interface Hash {
    update(data: string | Uint8Array): Hash;
    digest(encoding: "hex"): string;
  }
  export function createHash(algorithm: "sha1"): Hash;
}

declare module "node:buffer" {
  type Encoding = "utf8" | "utf-8" | "ascii" | "binary" | "base64" | "base64url" | "hex" | "latin1";
  export interface Buffer extends Uint8Array {
    toString(encoding?: Encoding, start?: number, end?: number): string;
    indexOf(value: string | number | Uint8Array, from?: number): number;
    includes(value: string | number | Uint8Array, from?: number): boolean;
  }
  export const Buffer: {
    from(text: string, encoding?: Encoding): Buffer;
    from(memory: ArrayBufferLike, offset: number, length: number): Buffer;
    compare(a: Uint8Array, b: Uint8Array): number;
    concat(parts: readonly Uint8Array[]): Buffer;
  };
}

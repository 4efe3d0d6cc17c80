// Runs the reference server's own HTTP entry on a free loopback port, which it sends to its parent.
// By itself it would listen on every interface.
import { Server } from "node:net";

const { listen } = Server.prototype;
Server.prototype.listen = function (_port, ready) {
  this.once("listening", () => process.send(this.address()));
  return listen.call(this, 0, "127.0.0.1", ready);
};
process.once("disconnect", () => process.exit());

await import("@modelcontextprotocol/server-everything/dist/transports/streamableHttp.js");

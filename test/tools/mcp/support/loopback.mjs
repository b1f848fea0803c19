// Preloaded into a server that would listen on every interface: it gets a free loopback port, and tells its parent.
import dns from "node:dns";
import { Server } from "node:http";
import { Server as NetServer } from "node:net";

Server.prototype.listen = function (...args) {
  this.once("listening", () => process.send?.(this.address().port));
  // Naming a host defers the bind until after a lookup, and some servers read their port at once.
  const { lookup } = dns;
  dns.lookup = (address, _options, found) => found(null, [{ address, family: 4 }]);
  try {
    return NetServer.prototype.listen.call(
      this,
      0,
      "127.0.0.1",
      args.find((arg) => typeof arg === "function"),
    );
  } finally {
    dns.lookup = lookup;
  }
};
if (process.send) process.on("disconnect", () => process.exit());

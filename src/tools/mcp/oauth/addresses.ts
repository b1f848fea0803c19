// Which addresses a login may use. All but the first come from the server, which is not trusted to name them.

function isLoopback({ hostname }: URL): boolean {
  return /^((.+\.)?localhost\.?|127(\.\d+){3}|\[::1\])$/.test(hostname);
}

/** Whether tokens may be sent to this server at all. */
export function isSecure(server: URL): boolean {
  return server.protocol === "https:" || isLoopback(server);
}

/**
 * A server on loopback is one in development, and only it may name loopback. Any other address is https, at the
 * server's own origin or at a host that has a name.
 */
export function mayFollow(server: URL, address: string | URL): boolean {
  const url = URL.parse(String(address));
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password) return false;
  if (isLoopback(url)) return isLoopback(server);
  return url.protocol === "https:" && (url.origin === server.origin || !/^([\d.]+|\[.*\])$/.test(url.hostname));
}

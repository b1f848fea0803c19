// The rest of logins needs real servers, and is tested in test/tools/mcp.
import { env } from "cloudflare:workers";
import { expect, test } from "vitest";
import { directory } from "../../src/directory/index.ts";
import { createWorker } from "../../src/index.ts";

test("over https, the connect page's cookie is one that no script can read and no other host can set", async () => {
  const origin = "https://127.0.0.1";
  const worker = createWorker({ directory: directory() });
  const { headers } = await worker.request(`${origin}/v1/logins/connect?origin=${origin}`, {}, env);
  const [cookie, ...attributes] = headers.get("set-cookie")!.split("; ");
  expect(cookie).toMatch(/^__Host-belay-login-[\w-]{8}=[\w-]{43}$/);
  expect(attributes).toEqual(expect.arrayContaining(["HttpOnly", "Secure", "SameSite=Lax", "Path=/"]));
  expect(headers.get("content-security-policy")).toContain("frame-ancestors 'none'");
});

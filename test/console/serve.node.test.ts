import { createConsole } from "belay-agents/console";
import { Hono } from "hono";
import { expect, test } from "vitest";

test.each(["/admin/console", "/admin/console/", "/admin/console/inbox"])(
  "the page at %s finds its files",
  async (path) => {
    const app = new Hono().route("/admin", createConsole());
    const links = [...(await (await app.request(path)).text()).matchAll(/(?:src|href)="(.*?)"/g)];
    const files = await Promise.all(links.map(async ([, link]) => app.request(new URL(link!, `http://worker${path}`))));
    expect(files.map(({ headers }) => headers.get("content-type")?.split(";")[0])).toEqual([
      "image/svg+xml",
      "text/css",
      "text/javascript",
    ]);
  },
);

test("the policy allows nothing inline, no frame, and no other origin than the API's", async () => {
  const response = await createConsole({ url: "https://api.example/agents" }).request("/console");
  const policy = response.headers.get("content-security-policy");
  expect(policy).toContain("connect-src 'self' https://api.example wss://api.example;");
  expect(policy).toMatch(/^default-src 'none';.*frame-ancestors 'none'/);
  expect(policy).not.toMatch(/unsafe|\*/);
});

test.each([
  [{ url: "agents" }, "createConsole: url: Expected a path"],
  [{ url: "//api.example" }, "createConsole: url: Expected a path"],
  [{ signOutUrl: "javascript:void 0" }, "createConsole: signOutUrl: Expected a path"],
  [{ apiUrl: "/agents" }, 'Did you mean "url"?'],
])("%o is refused", (options, message) => {
  expect(() => createConsole(options as object)).toThrow(message);
});

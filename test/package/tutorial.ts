import { expect, vi } from "vitest";

/** The page's commands and files as one shell script, up to `npm start`. A file's first line names its path. */
export function scriptOf(page: string, tarball: string): string {
  const steps = [...page.matchAll(/^```(sh|ts).*\n([^]*?)^```/gm)].map(([, language, code]) =>
    language === "sh" ? code : `cat > ${/^\/\/ (\S+)/.exec(code!)![1]} <<'END'\n${code}END\n`,
  );
  return steps
    .join("")
    .replace(/\/path\/to\/\S+/, JSON.stringify(tarball))
    .replace(/npm start\n$/, "");
}

/** Makes the requests that the widget and the console make in the tutorial's last step. */
export async function tryTheSupportDesk(url: string): Promise<void> {
  type Credentials = Record<string, string>;
  const request = (path: string, headers: Credentials, body?: object) =>
    fetch(url + path, { headers, ...(body && { method: "POST", body: JSON.stringify(body) }) });
  const json = async <T>(...args: Parameters<typeof request>) => (await (await request(...args)).json()) as T;
  const signIn = (name: string, password: string) =>
    fetch(`${url}/login`, { method: "POST", body: new URLSearchParams({ name, password }), redirect: "manual" });
  const cookieOf = (response: Response) => ({ cookie: response.headers.get("set-cookie")!.split(";")[0]! });

  expect((await signIn("manager", "customer-demo")).status).toBe(401);
  expect((await request("/chat-token", {}, {})).status).toBe(401);
  const login = cookieOf(await signIn("customer", "customer-demo"));
  expect(await (await request("/", login)).text()).toContain("<belay-chat");
  expect((await request("/widget.js", login)).status).toBe(200);
  const { token } = await json<{ token: string }>("/chat-token", login, {});
  const customer = { authorization: `Bearer ${token}` };
  const { id } = await json<{ id: string }>("/v1/sessions", customer, {});
  await request(`/v1/sessions/${id}/runs`, customer, { input: "Refund order 1042", runId: "first" });
  expect(await json("/v1/sessions", customer)).toMatchObject({ sessions: [{ id }] });

  const manager = cookieOf(await signIn("manager", "manager-demo"));
  expect(await (await request("/console", manager)).text()).toContain("Belay console");
  const patiently = { timeout: 20_000 };
  const inbox = () => json<{ calls: unknown[] }>("/v1/tenants/shop/calls?state=awaiting_approval", manager);
  await vi.waitFor(async () => expect((await inbox()).calls).toHaveLength(1), patiently);
  const run = () =>
    json<{ calls: { id: string }[]; result: { text: string } | null }>(`/v1/sessions/${id}/runs/first`, customer);
  const approval = `/v1/sessions/${id}/calls/${(await run()).calls[0]!.id}/approval`;
  expect((await request(approval, customer, { decision: "yes" })).status).toBe(403);
  expect((await request(approval, manager, { decision: "yes" })).status).toBe(200);
  await expect.poll(async () => (await run()).result?.text, patiently).toBe("The shop says: Order 1042 is refunded.");
}

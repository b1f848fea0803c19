// The routes about a whole tenant.
import * as z from "zod";
import type { Grant } from "../../access/grant.ts";
import { callFor, usageFor } from "../../access/redact.ts";
import { BudgetBody, HaltBody, type Receipt } from "../../protocol/directory/tenants.ts";
import { Id } from "../../protocol/shapes/basics.ts";
import { validate } from "../../protocol/validate.ts";
import { callDirectory } from "../endpoints.ts";
import { REGISTRY } from "../tenant/registry.ts";
import { Inbox, Lift, Page, queryIn, UsageRange } from "./queries.ts";
import { asKey, asStaff, bodyOf, demandKey, homeOf, type TenantRequest } from "./request.ts";

const OwnerPath = z.object({ owner: Id });

export async function listTenants(request: TenantRequest): Promise<Response> {
  const { c } = request;
  demandKey(await request.identify());
  return Response.json(await callDirectory(c.env, homeOf(request, REGISTRY), "listTenants", queryIn(c, Page)));
}

export async function listCalls(request: TenantRequest): Promise<Response> {
  const { c } = request;
  const { grant, home } = await asStaff(request, "read");
  const page = await callDirectory(c.env, home, "listCalls", queryIn(c, Inbox));
  return Response.json({ ...page, calls: page.calls.map((entry) => ({ ...entry, call: callFor(grant, entry.call) })) });
}

export async function getUsage(request: TenantRequest): Promise<Response> {
  const { c } = request;
  const { home } = await asStaff(request, "inspect");
  return Response.json(await callDirectory(c.env, home, "getUsage", queryIn(c, UsageRange)));
}

export async function setBudget(request: TenantRequest): Promise<Response> {
  const home = await asKey(request);
  const budget = await bodyOf(request, BudgetBody);
  return Response.json(await callDirectory(request.c.env, home, "setBudget", { budget }));
}

export async function getBudget(request: TenantRequest): Promise<Response> {
  return Response.json(await callDirectory(request.c.env, await asKey(request), "getBudget", undefined));
}

export async function removeBudget(request: TenantRequest): Promise<Response> {
  await callDirectory(request.c.env, await asKey(request), "setBudget", {});
  return new Response(null, { status: 204 });
}

export async function halt(request: TenantRequest): Promise<Response> {
  const { grant, home } = await asStaff(request, "stop");
  const { reason } = await bodyOf(request, HaltBody);
  return receiptFor(grant, await callDirectory(request.c.env, home, "halt", { by: grant.caller.id, reason }));
}

export async function getReceipt(request: TenantRequest): Promise<Response> {
  const { c } = request;
  const { grant, home } = await asStaff(request, "stop");
  return receiptFor(grant, await callDirectory(c.env, home, "getReceipt", queryIn(c, Page)));
}

export async function liftHalt(request: TenantRequest): Promise<Response> {
  const { grant, home } = await asStaff(request, "stop");
  const { env, req } = request.c;
  return receiptFor(grant, await callDirectory(env, home, "liftHalt", validate(Lift, req.query())));
}

export async function eraseOwner(request: TenantRequest): Promise<Response> {
  const { c } = request;
  const home = await asKey(request);
  const owner = validate(OwnerPath, c.req.param());
  return Response.json(await callDirectory(c.env, home, "eraseOwner", owner), { status: 202 });
}

function receiptFor(grant: Grant, receipt: Receipt): Response {
  return Response.json({ ...receipt, usage: usageFor(grant, receipt.usage) });
}

// The routes that the directory adds. The router and the OpenAPI document are both made from this table.
import * as z from "zod";
import { GrantInfo } from "../../protocol/directory/grant.ts";
import { CreateSessionBody, OwnerBody, SessionsPage, Summary, TitleBody } from "../../protocol/directory/sessions.ts";
import {
  BudgetBody,
  HaltBody,
  InboxPage,
  Receipt,
  TenantBudget,
  TenantsPage,
  UsageReport,
} from "../../protocol/directory/tenants.ts";
import type { DirectoryRoute, Route } from "../../worker/route.ts";
import { SESSION } from "../../worker/routes.ts";
import { LOGIN_ROUTES } from "../logins/routes.ts";
import { getGrant } from "./grant.ts";
import { Inbox, Lift, Page, parametersOf, Sessions, UsageRange } from "./queries.ts";
import type { TenantRequest } from "./request.ts";
import * as sessions from "./sessions.ts";
import * as tenants from "./tenants.ts";

const TENANT = "/v1/tenants/:tenant";

const ROUTES: Record<string, Route & { handle: (request: TenantRequest) => Promise<Response> }> = {
  getGrant: {
    method: "GET",
    path: "/v1/tokens/self",
    summary: "Read who the caller is, and what they may do",
    responses: { 200: [GrantInfo] },
    handle: getGrant,
  },
  createSession: {
    method: "POST",
    path: "/v1/sessions",
    summary: "Create a session for an owner",
    body: CreateSessionBody,
    responses: { 201: [Summary] },
    handle: sessions.createSession,
  },
  listSessions: {
    method: "GET",
    path: "/v1/sessions",
    summary: "List or search sessions, latest first. As a WebSocket, be told when the list changes",
    query: parametersOf(Sessions),
    responses: { 200: [SessionsPage], 101: [] },
    handle: sessions.listSessions,
  },
  setTitle: {
    method: "PATCH",
    path: SESSION,
    summary: "Set the session's title",
    body: TitleBody,
    responses: { 200: [Summary] },
    handle: sessions.setTitle,
  },
  setOwner: {
    method: "PUT",
    path: `${SESSION}/owner`,
    summary: "Give the session a tenant and an owner",
    body: OwnerBody,
    responses: { 200: [Summary] },
    handle: sessions.setOwner,
  },
  listTenants: {
    method: "GET",
    path: "/v1/tenants",
    summary: "List the tenants",
    query: parametersOf(Page),
    responses: { 200: [TenantsPage] },
    handle: tenants.listTenants,
  },
  listCalls: {
    method: "GET",
    path: `${TENANT}/calls`,
    summary: "List the calls that await approval or whose outcome is unknown, oldest first",
    query: parametersOf(Inbox),
    responses: { 200: [InboxPage] },
    handle: tenants.listCalls,
  },
  getUsage: {
    method: "GET",
    path: `${TENANT}/usage`,
    summary: "Add up the tenant's usage by day, model or owner",
    query: parametersOf(UsageRange),
    responses: { 200: [UsageReport] },
    handle: tenants.getUsage,
  },
  setBudget: {
    method: "PUT",
    path: `${TENANT}/budget`,
    summary: "Set the tenant's budget",
    body: BudgetBody,
    responses: { 200: [TenantBudget] },
    handle: tenants.setBudget,
  },
  getBudget: {
    method: "GET",
    path: `${TENANT}/budget`,
    summary: "Read the tenant's budget, and what is left of it",
    responses: { 200: [TenantBudget] },
    handle: tenants.getBudget,
  },
  removeBudget: {
    method: "DELETE",
    path: `${TENANT}/budget`,
    summary: "Remove the tenant's budget",
    responses: { 204: [] },
    handle: tenants.removeBudget,
  },
  halt: {
    method: "POST",
    path: `${TENANT}/halt`,
    summary: "Stop all the tenant's agents, and let none start",
    body: HaltBody,
    responses: { 200: [Receipt] },
    handle: tenants.halt,
  },
  getReceipt: {
    method: "GET",
    path: `${TENANT}/halt`,
    summary: "Read the receipt of the last halt",
    query: parametersOf(Page),
    responses: { 200: [Receipt] },
    handle: tenants.getReceipt,
  },
  liftHalt: {
    method: "DELETE",
    path: `${TENANT}/halt`,
    summary: "Lift the halt",
    query: parametersOf(Lift),
    responses: { 200: [Receipt] },
    handle: tenants.liftHalt,
  },
  eraseOwner: {
    method: "DELETE",
    path: `${TENANT}/owners/:owner`,
    summary: "Erase all an owner's sessions for ever. Repeat it until none remains",
    responses: { 202: [z.object({ remaining: z.number() })] },
    handle: tenants.eraseOwner,
  },
  ...LOGIN_ROUTES,
};

/** `directories` is the name of the directory's binding. */
export function routesOf(directories: string): Record<string, DirectoryRoute> {
  const routes = Object.entries(ROUTES).map(([id, route]): [string, DirectoryRoute] => [
    id,
    { ...route, handle: (request) => route.handle({ ...request, directories }) },
  ]);
  return Object.fromEntries(routes);
}

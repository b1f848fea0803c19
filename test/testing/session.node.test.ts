import { describe } from "vitest";
import { sessionCases } from "./session-cases.ts";

describe("a test session in Node", sessionCases);

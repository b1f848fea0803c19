/** The `question` of a call that waits for its session's owner to log in to an MCP server. It holds no secret. */
export type LoginQuestion = {
  /** Tells it from other questions. */
  kind: "login";
  /** The `id` of the MCP source. */
  server: string;
  /** For a front end that shows questions as text. */
  message: string;
  /** The page that `client.logIn()` opens, below the Worker's URL. Opened in any other way, it connects nothing. */
  link: string;
};

/** The path after `/v1`. */
export const CONNECT_PATH = "/logins/connect";

export function loginQuestion(server: string): LoginQuestion {
  return { kind: "login", server, message: `Log in to ${server} to go on.`, link: `/v1${CONNECT_PATH}` };
}

/** Whether a call's `question` asks for a login, which `client.logIn()` begins. */
export function isLoginQuestion(question: unknown): question is LoginQuestion {
  const { kind, server } = (question ?? {}) as Partial<LoginQuestion>;
  return kind === "login" && typeof server === "string";
}

export const instructionsOf = (env) => env.INSTRUCTIONS ?? "You are a helpful assistant.";

/** Every side's tool handler. It takes no signal, so a stop does not end it. */
export async function callMock(env, key) {
  const response = await fetch(`${env.MOCK}/tool`, { method: "POST", body: key });
  return response.text();
}

import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { BelayError } from "../../client/index.ts";
import type { Login, SignedOut } from "./login.ts";
import { BASE_PATH, SIGN_IN_URL } from "./options.ts";
import { ActionButton, fieldsOf, Heading } from "./parts.tsx";
import { useAction } from "./requests.ts";
import { Problem } from "./states.tsx";

export function SignIn({ login, notice, mayResume }: SignedOut & { login: Login }): VNode {
  const [usesKey, setUsesKey] = useState(true);
  const resuming = useAction();
  return (
    <main class="sign-in">
      <div class="card stack">
        <img src={`${BASE_PATH}icon.svg`} alt="" width="40" height="40" />
        <Heading title="Sign in to the console" about="Review conversations, decide calls, and take over." />
        {notice && (
          <p class="notice tone-idle" role="status">
            {notice}
          </p>
        )}
        {mayResume && (
          <ActionButton action={resuming} request={() => login.resume()}>
            Continue with my login
          </ActionButton>
        )}
        {SIGN_IN_URL && (
          <a class="button" href={SIGN_IN_URL}>
            Sign in with your account
          </a>
        )}
        <div class="segments" role="group" aria-label="Sign in with">
          <button type="button" aria-pressed={usesKey} onClick={() => setUsesKey(true)}>
            Use the API key
          </button>
          <button type="button" aria-pressed={!usesKey} onClick={() => setUsesKey(false)}>
            Use a staff token
          </button>
        </div>
        <Credentials key={usesKey} login={login} usesKey={usesKey} />
      </div>
    </main>
  );
}

function Credentials({ login, usesKey }: { login: Login; usesKey: boolean }): VNode {
  const action = useAction();
  const refused = new Error(
    usesKey ? "That is not this Worker's API key." : "That token is not valid, or has expired.",
  );

  function onSubmit(event: SubmitEvent): void {
    const { secret = "", tenant = "", subject = "" } = fieldsOf(event);
    action.run(async () => {
      // A header cannot carry other characters.
      if (!/^[ -\xff]+$/.test(secret.trim())) throw refused;
      try {
        if (usesKey) await login.signInWithKey(secret.trim(), tenant.trim(), subject.trim());
        else await login.signInWithToken(secret.trim());
      } catch (error) {
        throw error instanceof BelayError && error.status === 401 ? refused : error;
      }
    });
  }

  return (
    <form class="stack" onSubmit={onSubmit}>
      <div class="field">
        <label>
          {usesKey ? "API key" : "Staff token"}
          <input name="secret" type="password" autocomplete="off" required aria-describedby="secret-hint" />
        </label>
        <small id="secret-hint">
          {usesKey
            ? "It is exchanged for a token that lasts 8 hours, and is never stored."
            : "It is kept until you close this tab."}
        </small>
      </div>
      {usesKey && (
        <>
          <div class="field">
            <label>
              Your name
              <input name="subject" autocomplete="name" required maxLength={200} aria-describedby="subject-hint" />
            </label>
            <small id="subject-hint">Your decisions and replies carry it.</small>
          </div>
          <div class="field">
            <label>
              Tenant
              <input
                name="tenant"
                defaultValue="default"
                autocapitalize="off"
                required
                aria-describedby="tenant-hint"
              />
            </label>
            <small id="tenant-hint">Guests, and sessions with no tenant, are under “default”.</small>
          </div>
        </>
      )}
      <Problem error={action.error} />
      <button class="primary" aria-disabled={action.isBusy}>
        Sign in
      </button>
    </form>
  );
}

// The script of the console's page.
import { render, type VNode } from "preact";
import { useMemo } from "preact/hooks";
import { AccountContext, accountOf } from "./account.ts";
import { keepFocusNearby } from "./focus.ts";
import { Login } from "./login.ts";
import { useSnapshot } from "./requests.ts";
import { Shell } from "./shell.tsx";
import { SignIn } from "./sign-in.tsx";
import { Loading } from "./states.tsx";

const login = new Login();

function App(): VNode {
  const state = useSnapshot(login);
  const staff = state.status === "signed_in" ? state.staff : undefined;
  const account = useMemo(() => staff && accountOf(staff, login), [staff]);
  if (state.status === "signed_out") return <SignIn login={login} {...state} />;
  if (!account)
    return (
      <main class="sign-in">
        <Loading what="the console" />
      </main>
    );
  // With the key, nothing that one person loaded or typed is left for the next.
  return (
    <AccountContext.Provider value={account}>
      <Shell key={`${account.tenant}/${account.subject}`} />
    </AccountContext.Provider>
  );
}

keepFocusNearby();
render(<App />, document.body.appendChild(document.createElement("div")));

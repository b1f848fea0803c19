// Encryption of what the directory keeps of logins: AES-GCM, under a key derived from one of the Worker's secrets.
import { decodeBase64Url, encodeBase64Url } from "hono/utils/encode";
import { type Secrets, secretIn } from "../../access/tokens.ts";
import { Refusal } from "../../protocol/errors.ts";

const MIN_KEY_CHARS = 32;
const IV_BYTES = 12;
const encoder = new TextEncoder();

export const NO_KEY: string = `Logins need the secret BELAY_LOGIN_KEY, of ${MIN_KEY_CHARS} random characters or more: npx wrangler secret put BELAY_LOGIN_KEY`;

export function loginKeysOf(env: unknown): Secrets {
  const current = secretIn(env, "BELAY_LOGIN_KEY");
  if (!current || current.length < MIN_KEY_CHARS) return {};
  return { current, previous: secretIn(env, "BELAY_PREVIOUS_LOGIN_KEY") };
}

/** The result opens only with the same `boundTo`, so it is of no use in another row. */
export async function seal({ current }: Secrets, boundTo: string[], value: unknown): Promise<string> {
  if (!current) throw new Refusal("not_configured", NO_KEY);
  const iv = crypto.getRandomValues(new Uint8Array(IV_BYTES));
  const plain = encoder.encode(JSON.stringify(value));
  const encrypted = await crypto.subtle.encrypt(algorithm(iv, boundTo), await keyOf(current), plain);
  return toText(new Uint8Array([...iv, ...new Uint8Array(encrypted)]));
}

/** Nothing if neither key opens it. `isOld` says that it took the previous key. */
export async function unseal<Value>(
  { current, previous }: Secrets,
  boundTo: string[],
  sealed: string,
): Promise<{ value: Value; isOld: boolean } | undefined> {
  if (!current) throw new Refusal("not_configured", NO_KEY);
  for (const secret of previous ? [current, previous] : [current]) {
    try {
      const bytes = decodeBase64Url(sealed);
      const [iv, encrypted] = [bytes.slice(0, IV_BYTES), bytes.slice(IV_BYTES)];
      const plain = await crypto.subtle.decrypt(algorithm(iv, boundTo), await keyOf(secret), encrypted);
      return { value: JSON.parse(new TextDecoder().decode(plain)) as Value, isOld: secret !== current };
    } catch {
      // It was sealed under another key, or by nobody.
    }
  }
  return undefined;
}

export function randomText(): string {
  return toText(crypto.getRandomValues(new Uint8Array(32)));
}

export async function digest(text: string): Promise<string> {
  return toText(new Uint8Array(await crypto.subtle.digest("SHA-256", encoder.encode(text))));
}

function toText({ buffer }: Uint8Array<ArrayBuffer>): string {
  return encodeBase64Url(buffer).replace(/=+$/, "");
}

function algorithm(iv: Uint8Array, boundTo: string[]): SubtleCryptoEncryptAlgorithm {
  return { name: "AES-GCM", iv, additionalData: encoder.encode(JSON.stringify(boundTo)) };
}

async function keyOf(secret: string): Promise<CryptoKey> {
  const material = await crypto.subtle.importKey("raw", encoder.encode(secret), "HKDF", false, ["deriveKey"]);
  const derivation = { name: "HKDF", hash: "SHA-256", salt: new ArrayBuffer(0), info: encoder.encode("belay logins") };
  return crypto.subtle.deriveKey(derivation, material, { name: "AES-GCM", length: 256 }, false, ["encrypt", "decrypt"]);
}

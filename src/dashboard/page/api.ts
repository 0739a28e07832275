const TOKEN = "weirflow-token";

export class Refusal extends Error {
  readonly code: string;

  constructor({ code, message }: { code: string; message: string }) {
    super(message);
    this.code = code;
  }
}

const tokenIn = (address: string) => new URLSearchParams(address.split("#")[1]).get("token");

export const hasToken = (): boolean => sessionStorage.getItem(TOKEN) !== null;

/** Takes a token, or an address that holds one. */
export function rememberToken(text: string): void {
  sessionStorage.setItem(TOKEN, tokenIn(text) ?? text);
}

/** Moves the token out of the address, so that it is not bookmarked or shared with a screenshot. */
export function takeTokenFromAddress(): void {
  if (tokenIn(location.href) === null) return;
  rememberToken(location.href);
  history.replaceState(null, "", location.pathname);
}

function noAnswer(): never {
  throw new Error("The job does not answer.");
}

/** With a body, it is an action. */
export async function ask<T>(path: string, body?: object): Promise<T> {
  const token = sessionStorage.getItem(TOKEN)?.replace(/[^!-~]/g, "") ?? "";
  const response = await fetch(`api/${path}`, {
    method: body ? "POST" : "GET",
    headers: { authorization: `Bearer ${token}` },
    body: body && JSON.stringify(body),
  }).catch(noAnswer);
  const answer = await response.json().catch(noAnswer);
  if (!response.ok) throw new Refusal(answer.error);
  return answer;
}

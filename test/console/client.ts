import { AS } from "../server/setup.js";

export const TOKEN = Object.fromEntries(
  Object.entries(AS).map(([role, { authorization }]) => [role, authorization.replace("Bearer ", "")]),
);

/** What a browser does without a script: it keeps cookies, and sends back the key of the last form that it saw. */
export function formClient(url, cookies = new Map()) {
  let csrf = "";
  async function send(path, { headers, ...init }) {
    const cookie = [...cookies].map((pair) => pair.join("=")).join("; ");
    const response = await fetch(url + path, { ...init, redirect: "manual", headers: { cookie, ...headers } });
    for (const line of response.headers.getSetCookie()) cookies.set(...line.split(";")[0].split("="));
    const text = await response.text();
    csrf = /name="csrf" value="([^"]+)"/.exec(text)?.[1] ?? csrf;
    const location = response.headers.get("location");
    return {
      status: response.status,
      headers: response.headers,
      text,
      to: location && new URL(location, url + path).href,
    };
  }
  const get = (path, headers) => send(path, { headers });
  const post = (path, fields, headers) =>
    send(path, { method: "POST", headers, body: new URLSearchParams({ csrf, ...fields }) });
  async function signIn(token, next = "/") {
    await get("/sign-in");
    const reply = await post("/sign-in", { token, next });
    await get("/");
    return reply;
  }
  return { cookies, get, post, signIn, key: () => csrf };
}

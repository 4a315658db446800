// Loopback keeps other machines out. This keeps out other web pages, and other programs.

import { randomBytes, timingSafeEqual } from "node:crypto";
import type { MiddlewareHandler } from "hono";
import { getCookie, setCookie } from "hono/cookie";
import { getPath } from "hono/utils/url";
import { sha256 } from "../../platform/digest.js";
import { CONTENT_POLICY } from "./parts/layout.js";

const HEADERS = {
  "Content-Security-Policy": `${CONTENT_POLICY}; frame-ancestors 'none'`,
  "Cross-Origin-Resource-Policy": "same-origin",
  "Cross-Origin-Opener-Policy": "same-origin",
  // With no-referrer, a browser would send the page's own forms as "Origin: null".
  "Referrer-Policy": "same-origin",
  "X-Content-Type-Options": "nosniff",
  "Cache-Control": "no-store",
};

/** A tunnel may change the port, but a name that someone else resolves is DNS rebinding. */
const LOOPBACK_HOST = /^(127\.0\.0\.1|localhost)(:\d+)?$/i;

export function sameOriginOnly(port: number): MiddlewareHandler {
  return async (context, next) => {
    for (const [name, value] of Object.entries(HEADERS)) context.header(name, value);
    const host = context.req.header("host") ?? "";
    if (!LOOPBACK_HOST.test(host))
      return context.text(`This page answers only at http://127.0.0.1:${port}/.\n`, 403);
    const origin = context.req.header("origin");
    const onlyReads = ["GET", "HEAD"].includes(context.req.method);
    if (origin === undefined ? !onlyReads : origin !== `http://${host.toLowerCase()}`)
      return context.text("This page takes requests only from itself.\n", 403);
    return next();
  };
}

const COOKIE = "frostgate";
const RANDOM_PATH = /^\/as\/[\w-]+/;

/** A page is the same page under any start's random path, so the token opens an old address. */
export function routeOf(request: Request): string {
  return getPath(request).replace(RANDOM_PATH, "") || "/";
}

/**
 * The first visit trades the printed address's token for a cookie, so that no address which someone
 * might copy carries it. A browser sends a cookie to every port of a host, and so to any server
 * that an agent runs. This one is sent only under a random path.
 */
export function tokenOnly(token: string): MiddlewareHandler {
  const home = `/as/${randomBytes(12).toString("base64url")}`;
  const isToken = (given: string = ""): boolean =>
    timingSafeEqual(Buffer.from(sha256(given)), Buffer.from(sha256(token)));

  return async (context, next) => {
    if (isToken(context.req.query("token"))) {
      setCookie(context, COOKIE, token, { httpOnly: true, sameSite: "Lax", path: home });
      const url = new URL(context.req.url);
      url.searchParams.delete("token");
      return context.redirect(home + url.pathname.replace(RANDOM_PATH, "") + url.search, 303);
    }
    if (!isToken(getCookie(context, COOKIE)))
      return context.text(
        "Open the address that `frostgate serve` printed. Each start has a new one.\n",
        403,
      );
    await next();
    if (context.res.status === 204) return;

    // Pages write their links from the root. In text a quote is escaped, so only links match.
    const page = (await context.res.text()).replace(
      /(?<= (?:href|action|formaction)=")(?=\/)/g,
      home,
    );
    const location = context.res.headers.get("Location");
    context.res = new Response(page, context.res);
    if (location !== null) context.header("Location", home + location);
    return;
  };
}

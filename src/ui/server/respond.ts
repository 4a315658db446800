import type { Context } from "hono";
import type { ContentfulStatusCode } from "hono/utils/http-status";
import { recentRepairs } from "../../commands/audit/log.js";
import { type Html, renderPage } from "./parts/layout.js";
import type { Env, Visit } from "./site.js";

/** Call it once the archive has been read, since reading may repair it, which every page says. */
export async function respond(
  context: Context<Env>,
  page: (visit: Visit) => Html,
  status: ContentfulStatusCode = 200,
): Promise<Response> {
  const { visit, options } = context.var;
  // Whatever stops this has stopped the page's own reading too, and that is the error to show.
  const repairs = await recentRepairs(options).catch(() => []);
  return context.html(renderPage(page({ ...visit, repairs })), status);
}

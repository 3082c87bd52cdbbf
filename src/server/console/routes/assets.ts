import { readFile } from "node:fs/promises";
import type { Hono } from "hono";
import { etag } from "hono/etag";
import { packagePath } from "../../../config/package-root.js";

const MEDIA_TYPES = {
  "console.css": "text/css; charset=utf-8",
  "console.js": "text/javascript; charset=utf-8",
  "icon.svg": "image/svg+xml",
};

/** Open to anyone, since the sign-in page needs them. */
export function mountAssets(routes: Hono): void {
  for (const [name, type] of Object.entries(MEDIA_TYPES)) {
    const path = packagePath(`src/server/console/assets/${name}`);
    routes.get(`/assets/${name}`, etag(), async (c) =>
      c.body(await readFile(path, "utf8"), 200, { "Content-Type": type, "Cache-Control": "no-cache" }),
    );
  }
}

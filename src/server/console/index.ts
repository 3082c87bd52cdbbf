import { Hono } from "hono";
import type { App } from "../../app.js";

export function consoleRoutes(_app: App): Hono {
  return new Hono();
}

import type { Slug } from "./ids.js";

export interface Runbook {
  slug: Slug;
  title: string;
  /** Markdown, without front matter. */
  content: string;
  /** The declared action that its front matter names. */
  action: string | null;
}

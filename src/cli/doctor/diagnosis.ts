export interface Diagnosis {
  name: string;
  /** Only `failed` makes the command fail. */
  status: "ok" | "warning" | "failed" | "skipped";
  detail: string;
  cure?: string;
}

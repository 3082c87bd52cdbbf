import { z } from "zod";
import { IncidentId } from "../../domain/ids.js";

/** Each operation's parameters on the wire. The SDK's own decoders coerce types and drop unknown fields. */

const MAX_PARTS = 20;

const metadata = z.record(z.string(), z.unknown()).optional();
const texts = z.array(z.string()).optional();
const historyLength = z.int().min(0).optional();
const tenant = z.literal("", "this agent has no tenants").optional();

const Part = z
  .strictObject({
    text: z.string().optional(),
    data: z.unknown().optional(),
    raw: z.string().optional(),
    url: z.string().optional(),
    filename: z.string().optional(),
    mediaType: z.string().optional(),
    metadata,
  })
  .refine(
    ({ text, data, raw, url }) => [text, data, raw, url].filter((content) => content !== undefined).length === 1,
    "must hold exactly one of text, data, raw and url",
  );

export const SendParams = z.strictObject({
  tenant,
  message: z.strictObject({
    messageId: z.string().min(1),
    role: z.literal("ROLE_USER"),
    parts: z.array(Part).min(1).max(MAX_PARTS),
    taskId: z.string().optional(),
    contextId: z.string().optional(),
    extensions: texts,
    referenceTaskIds: texts,
    metadata,
  }),
  configuration: z
    .strictObject({
      acceptedOutputModes: texts,
      historyLength,
      returnImmediately: z.boolean().optional(),
      taskPushNotificationConfig: z.unknown().optional(),
    })
    .optional(),
  metadata,
});
export type SendParams = z.infer<typeof SendParams>;

export const TaskParams = z.strictObject({ tenant, id: z.string(), historyLength, metadata });

export const ListParams = z.strictObject({
  tenant,
  contextId: IncidentId.optional(),
  status: z.string().optional(),
  pageSize: z.int().min(1).max(100).default(50),
  pageToken: z.string().max(1000).optional(),
  includeArtifacts: z.boolean().optional(),
  historyLength,
});

import type { Slug } from "../../../domain/ids.js";
import { bareService, type Service, ServiceStatus } from "../../../domain/service.js";
import type { DataFile } from "../files/data-file.js";
import { OutsideName, OutsideNames, optional, row, Text } from "./fields.js";
import { parseRows, readRows } from "./rows.js";

const ServiceRow = row({
  name: OutsideName,
  description: optional(Text),
  owner: optional(Text),
  status: optional(Text.transform((status) => status.toLowerCase()).pipe(ServiceStatus)),
  depends_on: optional(OutsideNames),
});

/** Each service once, as it was first given. */
export function distinctServices(services: Service[]): Service[] {
  const byName = new Map<Slug, Service>();
  for (const service of services) if (!byName.has(service.name)) byName.set(service.name, service);
  return [...byName.values()];
}

/** The listed services, then those that are named only in a `depends_on`. */
export async function readServices(file: DataFile): Promise<Service[]> {
  const rows = parseRows(file, await readRows(file), ServiceRow, { field: "name", of: ({ name }) => name.slug });
  const listed = rows.map(({ name, depends_on, ...details }) => ({
    name: name.slug,
    raw_name: name.written,
    ...details,
    depends_on: [...new Set(depends_on?.map(({ slug }) => slug))].filter((slug) => slug !== name.slug),
  }));
  const named = rows.flatMap(({ depends_on }) => depends_on ?? []);
  return distinctServices([...listed, ...named.map(({ slug, written }) => bareService(slug, written))]);
}

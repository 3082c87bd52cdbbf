// Adds one to two rows together, as many times as its argument says, and prints each count that it has committed.
import { writeSync } from "node:fs";
import { loadConfig } from "../../../src/config/config.js";
import { openStore } from "../../../src/store/open.js";

const store = await openStore(loadConfig(process.env), console);
for (let done = 0; done < Number(process.argv[2]); ) {
  const version = (await store.get("count"))?.version ?? 0;
  const put = ["count", "twin"].map((key) => ({ key, value: String(version + 1) }));
  if (!(await store.commit({ expect: [{ key: "count", version }], put }))) continue;
  writeSync(1, `${version + 1}\n`);
  done += 1;
}
await store.close();

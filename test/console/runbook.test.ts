import { expect, test } from "vitest";
import { proposal, runReaches, serveLedger } from "../server/setup.js";
import { browserTest, expectToFit, newPage, PHONE, shows } from "./browser.js";

const LINKS = {
  "#roll-back-v2": "stuck-transactions#section-roll-back-v2",
  "#回滚": "stuck-transactions#section-回滚",
  "db/locks.md": "db-locks",
  "./cache/locks.md#Why": "cache-locks#section-why",
  "db/../Disk%20Full.md?plain=1": "disk-full",
  "network/": "network",
  "/docs/runbooks/disk-full.html": "disk-full",
};

const RUNBOOKS = {
  "runbooks/stuck-transactions.md": [
    "---\naction: restart_service\n---\n# Stuck transactions",
    ...Object.keys(LINKS).map((address) => `[go](${address})`),
    "[the script](../scripts/unlock.sh) and [the wiki](https://wiki.example/a#b)",
    "## Roll back, `v2`!\n## 回滚\n## Main\n## Main\n## Undo it {#undo}",
    "Restart it: `restart $SERVICE --home $HOME`.",
  ].join("\n\n"),
  "runbooks/db/locks.md": "# Database locks\n\n[Cache](../cache/locks.md)",
  "runbooks/cache/locks.md": "# Cache locks",
  "runbooks/Disk Full.md": "# Disk full",
  "runbooks/network/README.md": "# Network",
};

const all = (text, pattern) => [...text.matchAll(pattern)].map(([, found]) => found);

test("a runbook's relative links lead to runbooks and sections, and one to any other file says so", async () => {
  const service = await serveLedger({}, RUNBOOKS);
  const { text } = await service.get("/runbooks/stuck-transactions");
  expect(all(text, /href="\.\/runbooks\/([^"]+)">go/g)).toEqual(Object.values(LINKS));
  expect(all(text, /<h2 id="section-([^"]+)"/g)).toEqual(["roll-back-v2", "回滚", "main", "main-1", "undo"]);
  expect(text).toContain(
    'the script (../scripts/unlock.sh, not among the runbooks) and <a href="https://wiki.example/a#b">',
  );
  expect((await service.get("/runbooks/db-locks")).text).toContain('href="./runbooks/cache-locks"');
});

test("opened from a run, a runbook is filled in for that run's cause, and so are those that it links to", async () => {
  const service = await serveLedger({}, RUNBOOKS);
  const { run_id } = await proposal(service);
  const [path] = all((await service.get(`/runs/${run_id}`)).text, /href="\.(\/runbooks\/[^"]+)"/g);
  const { text } = await service.get(path);
  expect(text).toContain("restart ledger --home $HOME");
  expect(text).toContain(`href="./runbooks/db-locks?run=${run_id}"`);
  expect((await service.get("/runbooks/stuck-transactions?run=run-0000000000000000")).text).toContain("$SERVICE");
});

const AS_ON_GITHUB = `# Stuck transactions
<!-- owner: old-team

Do not show this. -->

## Fix

> [!WARNING]
> Never restart the primary.

- [ ] Drain <pod>. <!-- not this either -->
- [X] Press <kbd>q</kbd>.

<details open><summary>Why</summary>

It holds a lock. [ ] stays, and so does \`<!-- code -->\`.

</details>

| Symptom | Command | Threshold | Escalation | Notes |
| --- | --- | --- | --- | --- |
| Replication lag | \`kubectl -n shop rollout restart deployment/ledger\` | 30 seconds | Database team | One<br>Two |

<!-- never closed
`;

browserTest(
  "a runbook's alerts, tasks, comments and tables are shown as GitHub shows them, on a phone too",
  async () => {
    const service = await serveLedger({}, { "runbooks/stuck-transactions.md": AS_ON_GITHUB });
    const page = await newPage({ viewport: PHONE });
    await page.goto(`${service.url}/runbooks/stuck-transactions`);
    expect(await shows(page, "article", "Fix")).toMatch(
      /transactions Fix Warning: Never restart the primary\. Drain <pod>\. Press q\. Why It holds a lock\. \[ \] stays, and so does <!-- code -->\. Replication lag .* One Two <!-- never closed$/,
    );
    await shows(page, ".callout.warn", "Never restart");
    expect(await page.getByRole("checkbox").evaluateAll((boxes) => boxes.map((box) => box.checked))).toEqual([
      false,
      true,
    ]);
    const cellsOfRow = await page
      .locator("td")
      .evaluateAll((cells) =>
        cells.map((cell) => [getComputedStyle(cell, "::before").content, cell.offsetWidth > 280]),
      );
    expect(cellsOfRow).toEqual(
      ["Symptom", "Command", "Threshold", "Escalation", "Notes"].map((name) => [`"${name}"`, true]),
    );
    await expectToFit(page, "runbook");

    const { run_id } = (await service.post("/v1/runs", { incident_id: "INC-001" })).json;
    const steps = (await runReaches(service, run_id, "done")).report.proposed_actions.join("\n");
    expect([steps, steps]).toEqual([expect.stringContaining("Drain"), expect.not.stringMatching(/\[[!xX]|<!-- not/)]);
  },
);

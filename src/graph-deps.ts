import type { RunActions } from "./actions/run-actions.js";
import type { Config } from "./config/config.js";
import type { RunId } from "./domain/ids.js";
import type { Faults } from "./domain/outage.js";
import type { Memory } from "./gather/memory.js";
import type { EvidenceReader } from "./gather/reader.js";
import type { Model } from "./models/model.js";
import type { AnswerQuestion, GraphBuilder } from "./runtime/drive.js";
import type { Tool } from "./runtime/tool.js";
import type { Meanings } from "./store/records/meanings.js";
import type { OutsideTools } from "./tools/outside.js";

/** A run joins its outage when its report is stored. These let it join sooner, and are safe to repeat. */
export interface RunOutages {
  /** For before a proposal, since an outage has one for each target. */
  join(runId: RunId, faults: Faults): Promise<void>;
  /** Joins only an outage that another run has explained, and gives true if so: this one then needs no model. */
  joinExplained(runId: RunId, faults: Faults): Promise<boolean>;
}

/** All that a graph is given. */
export interface GraphDeps {
  config: Config;
  /** Null with the provider `none`. */
  model: Model | null;
  /** The read tools. */
  tools: Tool[];
  /** The tools of the servers in `mcp.json`. */
  outside: OutsideTools;
  reader: EvidenceReader;
  actions: RunActions;
  memory: Memory;
  meanings: Meanings;
  outages: RunOutages;
  /** Says what answers follow-up questions on this graph's runs. `reportGraph` calls it. */
  onQuestion(answer: AnswerQuestion): void;
}

export type GraphFactory = (deps: GraphDeps) => GraphBuilder;

import { describe, expect, it } from "vitest";
import { z } from "zod";
import { DataError } from "../../src/domain/errors.js";
import { recordCodec } from "../../src/store/codec.js";

const codec = recordCodec("note", z.strictObject({ tags: z.array(z.string()) }));
const row = (value) => ({ key: "note/7", value, version: 1 });

describe("a record codec", () => {
  it("writes the format beside the record, and reads it back", () => {
    const stored = codec.encode({ tags: ["a"] });
    expect(stored).toBe('{"format":1,"data":{"tags":["a"]}}');
    expect(codec.decode(row(stored))).toEqual({ tags: ["a"] });
  });

  it.each([
    ['{"format":1,"da', "it is not JSON"],
    ['{"data":{"tags":[]}}', "format: expected number, received undefined"],
    ['{"format":1,"data":{"tags":["a",2]}}', "tags.1: expected string, received number"],
    ['{"format":2,"data":null}', "it has format 2 and this release reads up to 1; upgrade triage-graph"],
  ])("names the key and the fault of %s", (value, problem) => {
    expect(() => codec.decode(row(value))).toThrow(
      new DataError(`The stored note "note/7" cannot be read: ${problem}.`),
    );
  });

  it("refuses to write what it could not read", () => {
    expect(() => codec.encode({ tags: [1] })).toThrow(/note cannot be stored: tags\.0/);
  });
});

import { Graph, layout } from "@dagrejs/dagre";
import { z } from "zod";
import type { Dependency } from "../../../../domain/assessment.js";

export const NODE_HEIGHT = 38;

/** A drawing wider than this is shrunk until its text is hard to read on a phone. */
const COMFORTABLE_WIDTH = 420;

// The library's type declarations do not resolve under Node's module rules, so what it gives back is parsed.
const Point = z.object({ x: z.number(), y: z.number() });
const Size = z.object({ width: z.number().transform(Math.ceil), height: z.number().transform(Math.ceil) });
const Route = z.object({ points: z.array(Point) });
export type Point = z.infer<typeof Point>;

interface Box {
  service: string;
  width: number;
}

export type PlacedBox = Box & { centre: Point };

interface Drawing {
  width: number;
  height: number;
  boxes: PlacedBox[];
  arrows: Point[][];
}

/** The library keeps its nodes in plain objects, where a service named "constructor" would not be a new key. */
const keyOf = (service: string) => `:${service}`;

function arrange(boxes: Box[], calls: Dependency[], rankdir: "TB" | "LR"): Drawing {
  const graph = new Graph();
  graph.setGraph({ rankdir, nodesep: 14, edgesep: 12, ranksep: 30, marginx: 4, marginy: 6 });
  for (const { service, width } of boxes) graph.setNode(keyOf(service), { width, height: NODE_HEIGHT });
  for (const { caller, callee } of calls) graph.setEdge(keyOf(caller), keyOf(callee), {});
  layout(graph);
  return {
    ...Size.parse(graph.graph()),
    boxes: boxes.map((box) => ({ ...box, centre: Point.parse(graph.node(keyOf(box.service))) })),
    arrows: calls.map(({ caller, callee }) => Route.parse(graph.edge(keyOf(caller), keyOf(callee))).points),
  };
}

/** Callers above what they call, unless that is too wide and left to right is narrower. */
export function layOut(boxes: Box[], calls: Dependency[]): Drawing {
  const downward = arrange(boxes, calls, "TB");
  if (downward.width <= COMFORTABLE_WIDTH) return downward;
  const sideways = arrange(boxes, calls, "LR");
  return sideways.width < downward.width ? sideways : downward;
}

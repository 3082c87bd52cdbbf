import { HOUR, MINUTE, type TimeWindow } from "../domain/time.js";

/**
 * What is read for an alert that fired at `at`. Rules often wait 15 minutes before they fire, so most of the window is
 * history: it holds both the cause and a healthy time to compare with. Its end may lie in the future.
 */
export const windowAround = (at: number): TimeWindow => ({ from: at - 2 * HOUR, at, to: at + 30 * MINUTE });

export { chooseRunbook } from "./choose.js";
export { runbookExcerpt } from "./excerpt.js";
export { fillPlaceholders } from "./placeholders.js";
export { searchRunbooks } from "./search.js";
export { nextSteps } from "./steps.js";

/** A small seeded generator (Lehmer's), so that the same seed always writes the same files. */
export function seededRandom(seed) {
  let state = [...seed].reduce((hash, char) => (hash * 31 + char.charCodeAt(0)) % 2_147_483_646, 7) + 1;
  const fraction = () => {
    state = (state * 48_271) % 2_147_483_647;
    return state / 2_147_483_647;
  };
  const between = (low, high) => low + fraction() * (high - low);
  const integer = (low, high) => Math.floor(between(low, high + 1));
  const pick = (...choices) => choices[integer(0, choices.length - 1)];
  return {
    between,
    integer,
    pick,
    sku: () => `${pick("TENT", "BOOT", "PACK", "LAMP")}-${integer(1000, 9999)}`,
    order: () => `ord-${integer(100_000, 999_999)}`,
    words: () => pick("tent", "boots", "head torch", "rain jacket", "stove", "sleeping bag"),
  };
}

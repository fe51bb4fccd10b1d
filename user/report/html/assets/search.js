/* What a search means, in the page and in the SVG. */

/**
 * A search is a regular expression in any letter case, or plain text while it is not a valid one.
 * @param {string} search
 * @returns {(name: string) => boolean}
 */
export function matcherOf(search) {
  try {
    const pattern = new RegExp(search, "i");
    return (name) => pattern.test(name);
  } catch (error) {
    return (name) => name.toLowerCase().includes(search.toLowerCase());
  }
}

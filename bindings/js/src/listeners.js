/**
 * Lets any number of callers hear an event of the user's object through a single
 * listener, since Node prints a warning at the eleventh.
 * @template {object} Source
 * @param {(source: Source, listener: () => void) => void} attach
 * @returns {(source: Source, callback: () => void) => () => void} gives a way to stop listening
 */
export function sharedListener(attach) {
  /** @type {WeakMap<Source, Set<() => void>>} */
  const known = new WeakMap();
  /** @param {Source} source */
  const add = (source) => {
    /** @type {Set<() => void>} */
    const callbacks = new Set();
    known.set(source, callbacks);
    attach(source, () => callbacks.forEach((callback) => callback()));
    return callbacks;
  };
  return (source, callback) => {
    const callbacks = (known.get(source) ?? add(source)).add(callback);
    return () => void callbacks.delete(callback);
  };
}

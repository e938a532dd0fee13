/**
 * Lets any number of callers hear an event of the user's object through a single
 * listener, since Node prints a warning at the eleventh. The last to leave removes
 * it: Node never collects a signal from AbortSignal.any while it has a listener.
 * @template {object} Source
 * @param {(source: Source, listener: () => void) => () => void} attach gives a way to remove it
 * @returns {(source: Source, callback: () => void) => () => void} gives a way to stop listening
 */
export function sharedListener(attach) {
  /** @type {WeakMap<Source, { callbacks: Set<() => void>, remove: () => void }>} */
  const known = new WeakMap();
  /** @param {Source} source */
  const add = (source) => {
    /** @type {Set<() => void>} */
    const callbacks = new Set();
    const shared = { callbacks, remove: attach(source, () => callbacks.forEach((callback) => callback())) };
    known.set(source, shared);
    return shared;
  };
  return (source, callback) => {
    const { callbacks, remove } = known.get(source) ?? add(source);
    callbacks.add(callback);
    return () => {
      if (!callbacks.delete(callback) || callbacks.size > 0) return;
      known.delete(source);
      remove();
    };
  };
}

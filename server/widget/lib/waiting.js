// Waiting between attempts.

const FIRST_WAIT_MS = 500;
const LONGEST_WAIT_MS = 20_000;

/**
 * How long to wait after this many failures in a row. It varies, so that the visitors of a server that has restarted
 * do not all come back at once.
 * @param {number} failures
 */
export function backoff(failures) {
  return Math.min(FIRST_WAIT_MS * 2 ** failures, LONGEST_WAIT_MS) * (0.5 + Math.random() / 2);
}

/**
 * Waits this long, or until the signal says to stop.
 * @param {number} ms
 * @param {AbortSignal} [stop]
 * @returns {Promise<void>}
 */
export function pause(ms, stop) {
  return new Promise((resolve) => {
    const end = () => {
      clearTimeout(timer);
      stop?.removeEventListener("abort", end);
      resolve();
    };
    const timer = setTimeout(end, stop?.aborted ? 0 : ms);
    stop?.addEventListener("abort", end);
  });
}

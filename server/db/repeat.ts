export interface Repeating {
  /** Settles after a round that began no earlier than the call. */
  now(): Promise<void>
  close(): Promise<void>
}

/** Does work at intervals. A round that is due while one is under way is left out, so none pile up in an outage. */
export function repeat(ms: number, work: () => Promise<void>, onError: (error: unknown) => void): Repeating {
  let round: Promise<void> | undefined
  let closed = false
  const start = async (): Promise<void> => {
    if (closed) return
    await (round ??= work()
      .catch(onError)
      .finally(() => (round = undefined)))
  }
  const timer = setInterval(() => void start(), ms).unref()
  return {
    now: () => (round ?? Promise.resolve()).then(start),
    async close() {
      closed = true
      clearInterval(timer)
      await round
    },
  }
}

import { setMaxListeners } from 'node:events'
import { whenAborted } from '../../sandbox/child.ts'
import { patiently } from './trouble.ts'

/** A job whose worker has not been heard for this long goes to another. */
export const HEARTBEAT_SECONDS = 10
const BEAT_MS = 2_000
/** A heartbeat vouches for so long. The rest is the margin for what starts on its word. */
const TRUST_MS = 7_000

/** A worker's hold on a job, which it can lose or give up at any moment. */
export interface Hold {
  /** Aborts when the job is lost, or is being handed back. */
  signal: AbortSignal
  /**
   * Throws unless the job is still this worker's, and will be for some seconds. It asks the database only when the
   * last heartbeat is old, as after a freeze or while the database is away, and then waits for it.
   */
  confirm(): Promise<void>
  /** For work that cannot be repeated. A hand-back waits for it, and lets no more of it begin. */
  during<T>(work: () => Promise<T>): Promise<T>
  /** True when what has just failed may be this worker's fault, so that the job should go back to the queue. */
  isUnfit(): boolean
  /** True for the first few tries, if there are other workers. */
  othersMayTry(): boolean
}

export interface Grip extends Pick<Hold, 'signal' | 'confirm' | 'during'> {
  /** Aborts once nothing is under way that cannot be repeated, or when the time is up. */
  handBack(withinMs: number): void
  lose(): void
  isLost(): boolean
  end(): void
}

/** Keeps a job's heartbeat. `touch` says whether the job is still ours, and `takenAt` is when it was asked for. */
export function gripJob(touch: () => Promise<boolean>, takenAt: number, report: (error: unknown) => void): Grip {
  const stop = new AbortController()
  const ended = new AbortController()
  const { signal } = stop
  // Every lane listens to it.
  setMaxListeners(0, signal)
  // The wall clock, since it runs on while a machine is suspended.
  let heardAt = takenAt
  let beating: Promise<void> | undefined
  let deadline: NodeJS.Timeout | undefined
  let underWay = 0
  let lost = false

  function lose(): void {
    lost = true
    stop.abort(new Error('The job has gone to another worker.'))
  }
  const leave = (): void => stop.abort(new Error('The job is being handed back.'))

  async function beatOnce(): Promise<void> {
    const askedAt = Date.now()
    if (await touch()) heardAt = askedAt
    else lose()
  }
  const beat = (): Promise<void> => (beating ??= patiently(ended.signal, beatOnce).finally(() => (beating = undefined)))
  const timer = setInterval(() => void (beating ?? beat().catch(report)), BEAT_MS)

  async function confirm(): Promise<void> {
    const isStale = (): boolean => !lost && Math.abs(Date.now() - heardAt) > TRUST_MS
    while (isStale()) {
      signal.throwIfAborted()
      await Promise.race([beat(), whenAborted(signal)])
    }
    if (lost) throw signal.reason
  }

  return {
    signal,
    confirm,
    lose,
    isLost: () => lost,

    async during(work) {
      // Throwing now would cut short what the job's other lanes have under way.
      if (deadline) await whenAborted(signal)
      signal.throwIfAborted()
      underWay++
      try {
        return await work()
      } finally {
        if (--underWay === 0 && deadline) leave()
      }
    },

    handBack(withinMs) {
      deadline ??= setTimeout(leave, withinMs).unref()
      if (underWay === 0 || withinMs === 0) leave()
    },

    end() {
      ended.abort()
      clearInterval(timer)
      clearTimeout(deadline)
    },
  }
}

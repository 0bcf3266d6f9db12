import { Mutex } from 'async-mutex'
import type { SessionEvent, Transient } from '../protocol/events.ts'
import type { Feed } from './feed.ts'
import { follow } from './follow.ts'
import type { Log } from './log.ts'

/** No session's id has a colon. */
const TOPIC = 'access:'
/** Catches what nobody announces, such as a token that expires. */
const RECHECK_MS = 60_000

/** Has every process check again the open connections of this user, or to this session. */
export function announceRevocation(feed: Feed, id: string): void {
  feed.publish(TOPIC + id, { events: [] })
}

/** Follows a session for as long as `check` passes, and then throws what it threw. */
export async function* followWhile(
  parts: { log: Log; feed: Feed },
  { id, userId, after, signal }: { id: string; userId: string; after: number; signal: AbortSignal },
  check: () => Promise<unknown>,
): AsyncGenerator<SessionEvent | Transient> {
  const ended = new AbortController()
  const leave = (): void => ended.abort()
  const checking = new Mutex()
  let refusal: { error: unknown } | undefined
  const recheck = (): void =>
    void checking.runExclusive(() =>
      check().catch((error: unknown) => {
        refusal = { error }
        leave()
      }),
    )
  const subscriptions = [id, userId].map((subject) => parts.feed.subscribe(TOPIC + subject, recheck))
  const timer = setInterval(recheck, RECHECK_MS).unref()
  signal.addEventListener('abort', leave)
  if (signal.aborted) leave()
  // Access may have gone between the request's own check and the subscription.
  recheck()
  try {
    for await (const frame of follow(parts, id, after, ended.signal)) {
      // Nothing that was said after a revocation may slip out while it is being checked.
      if (checking.isLocked()) await checking.waitForUnlock()
      if (refusal) break
      yield frame
    }
    if (refusal) throw refusal.error
  } finally {
    signal.removeEventListener('abort', leave)
    clearInterval(timer)
    for (const unsubscribe of subscriptions) unsubscribe()
  }
}

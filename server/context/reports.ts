import { Mutex } from 'async-mutex'
import { LRUCache } from 'lru-cache'
import type { LaneContext } from '../protocol/context.ts'
import type { SessionEvent } from '../protocol/events.ts'
import type { Log } from '../sessions/log.ts'
import { contextOf } from './usage.ts'

const MAX_KEPT_EVENTS = 50_000
/** Longer than a dashboard waits before it asks again. */
const KEEP_MS = 60_000

/** Every open dashboard keeps asking where a session's tokens go, so a log that was asked for is read only once. */
export function createContextReports(log: Pick<Log, 'readAll'>): (sessionId: string) => Promise<LaneContext[]> {
  const kept = new LRUCache<string, { events: SessionEvent[]; reading: Mutex }>({
    maxSize: MAX_KEPT_EVENTS,
    sizeCalculation: ({ events }) => Math.min(events.length + 1, MAX_KEPT_EVENTS),
    ttl: KEEP_MS,
    ttlAutopurge: true,
  })

  return (id) => {
    const { events, reading } = kept.get(id) ?? { events: [] as SessionEvent[], reading: new Mutex() }
    // The cache measures only a value that is new to it.
    const keep = (): unknown => kept.set(id, { events, reading })
    keep()
    return reading.runExclusive(async () => {
      for (const event of await log.readAll(id, events.length)) events.push(event)
      keep()
      return contextOf(events)
    })
  }
}

import { setImmediate } from 'node:timers/promises'
import type { SessionEvent, Transient } from '../protocol/events.ts'
import type { Feed, News } from './feed.ts'
import { type Log, PAGE_EVENTS } from './log.ts'

/** A reader this far behind loses its transients and rereads the log. */
const MAX_PENDING_NEWS = 2_000

const comingReads = new WeakMap<Log, Map<string, Promise<SessionEvent[]>>>()

/** A session's followers wake together, and share a read. None joins one that has begun, which could miss its news. */
function readTogether(log: Log, id: string, after: number): Promise<SessionEvent[]> {
  const coming = comingReads.get(log) ?? comingReads.set(log, new Map()).get(log)!
  const key = `${id} ${after}`
  if (!coming.has(key))
    coming.set(
      key,
      setImmediate().then(() => (coming.delete(key), log.read(id, after))),
    )
  return coming.get(key)!
}

/** Replays a session after a number and then follows it, with no gap and no repeat, until the signal ends it. */
export async function* follow(
  { log, feed }: { log: Log; feed: Feed },
  id: string,
  after: number,
  signal: AbortSignal,
): AsyncGenerator<SessionEvent | Transient> {
  let pending: News[] = [{ events: [] }]
  let wake = (): void => {}
  const stop = (): void => wake()
  // Subscribing comes before the first read, so nothing can fall between the two.
  const unsubscribe = feed.subscribe(id, (news) => {
    if (pending.length < MAX_PENDING_NEWS) pending.push(news)
    else pending = [{ events: [] }]
    wake()
  })
  signal.addEventListener('abort', stop)
  try {
    let last = after
    while (!signal.aborted) {
      const news = pending.shift()
      if (!news) await new Promise<void>((resolve) => (wake = resolve))
      else if ('transient' in news) yield news.transient
      else if (news.events[0]?.seq === last + 1) {
        yield* news.events
        last = news.events.at(-1)!.seq
      } else if ((news.events.at(-1)?.seq ?? Infinity) > last) {
        const page = await readTogether(log, id, last)
        if (page.length === 0) continue
        // What streamed before this read is out of date, and there may be more to read.
        pending = page.length === PAGE_EVENTS || pending.length > 0 ? [{ events: [] }] : []
        yield* page
        last = page.at(-1)!.seq
      }
    }
  } finally {
    signal.removeEventListener('abort', stop)
    unsubscribe()
  }
}

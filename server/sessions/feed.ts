import { randomUUID } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import { sql } from 'drizzle-orm'
import type { Logger } from '../config/logger.ts'
import type { Database } from '../db/database.ts'
import type { SessionEvent, Transient } from '../protocol/events.ts'

const CHANNEL = 'threadsmith_feed'
const BATCH_MS = 20
const CLOSE_MS = 1_000
/** Postgres takes 8,000 bytes in a notification. */
const MAX_PAYLOAD_BYTES = 7_500
/** Covers a process that died between its commit and its notification. */
const RECHECK_MS = 5_000

/** Either the log has grown, with the new events when they were written here, or something passing has happened. */
export type News = { events: SessionEvent[] } | { transient: Transient }

export interface Feed {
  publish(sessionId: string, news: News): void
  subscribe(sessionId: string, listener: (news: News) => void): () => void
  /** Sends what is still to go, which may be a revocation. */
  close(): Promise<void>
}

/** Carries news to this process's listeners at once, and to other processes in batched notifications. */
export async function createFeed(database: Database, logger: Logger): Promise<Feed> {
  const origin = randomUUID()
  const listeners = new Map<string, Set<(news: News) => void>>()
  let outbox: string[] = []
  let sending = Promise.resolve()

  function deliver(sessionId: string, news: News): void {
    for (const listener of listeners.get(sessionId) ?? []) listener(news)
  }

  function recheck(topics = [...listeners.keys()]): void {
    for (const topic of topics) deliver(topic, { events: [] })
  }
  // A topic with a colon is no session's log. It has a slower timer of its own.
  const recheckLogs = (): void => recheck([...listeners.keys()].filter((topic) => !topic.includes(':')))

  async function flush(): Promise<void> {
    const batches: string[][] = []
    let room = 0
    for (const item of outbox) {
      const bytes = Buffer.byteLength(item) + 1
      if (bytes > MAX_PAYLOAD_BYTES) continue
      if (bytes > room) {
        batches.push([])
        room = MAX_PAYLOAD_BYTES
      }
      batches.at(-1)!.push(item)
      room -= bytes
    }
    outbox = []
    for (const batch of batches)
      await database.db.execute(sql`select pg_notify(${CHANNEL}, ${`["${origin}",${batch.join()}]`})`)
  }

  const warn = (err: unknown): void => logger.warn({ err }, 'could not notify other processes')
  const send = (): Promise<void> => (sending = sending.then(flush).catch(warn))

  function receive(payload: string): void {
    const [from, ...items] = JSON.parse(payload) as [string, ...[string, News][]]
    if (from !== origin) for (const [sessionId, news] of items) deliver(sessionId, news)
  }

  const timer = database.embedded ? undefined : setInterval(recheckLogs, RECHECK_MS)
  if (!database.embedded) await database.listen(CHANNEL, receive, () => recheck())

  return {
    publish(sessionId, news) {
      deliver(sessionId, news)
      if (database.embedded) return
      if (outbox.length === 0) setTimeout(() => void send(), BATCH_MS)
      // Other processes reread durable events by number.
      outbox.push(JSON.stringify([sessionId, 'events' in news ? { events: [] } : news]))
    },

    subscribe(sessionId, listener) {
      const own = listeners.get(sessionId) ?? new Set()
      listeners.set(sessionId, own.add(listener))
      return () => {
        if (own.delete(listener) && own.size === 0) listeners.delete(sessionId)
      }
    },

    close() {
      clearInterval(timer)
      return Promise.race([send(), sleep(CLOSE_MS, undefined, { ref: false })])
    },
  }
}

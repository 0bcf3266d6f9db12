// Lets a process with no embedding model, or with another than the one in use, have a worker embed for it.
import { randomUUID } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import { eq, sql } from 'drizzle-orm'
import type { Logger } from '../config/logger.ts'
import type { Config } from '../config/settings.ts'
import type { Database } from '../db/database.ts'
import { embeddingRequests as requests } from '../db/machine-schema.ts'
import { type Embedder, ModelError, type Pool } from '../models/types.ts'
import { messageOf } from '../protocol/errors.ts'
import type { Fleet } from './fleet.ts'
import type { Peer } from './registry.ts'
import { chosenEmbedder } from './views.ts'

const CHANNEL = 'threadsmith_embed'
const POLL_MS = { first: 10, most: 500 }
/** A notification may be lost with its connection. Whoever asked then tries again in its next pass. */
const ANSWER_MS = 5 * 60_000

interface Parts {
  config: Config
  logger: Logger
  database: Database
  models: Pick<Pool, 'embedder'>
  fleet: Fleet
}

function borrow({ database: { db }, fleet }: Parts, worker: Peer): Embedder {
  const { key } = worker.embedder!
  return {
    ...worker.embedder!,
    async embed(texts, { kind, projectId, signal }) {
      const id = randomUUID()
      await db.insert(requests).values({ id, question: { key, texts, kind, projectId } })
      try {
        await db.execute(sql`select pg_notify(${CHANNEL}, ${`${worker.id} ${id}`})`)
        const end = Date.now() + ANSWER_MS
        for (let pause = POLL_MS.first; Date.now() < end; pause = Math.min(1.5 * pause, POLL_MS.most)) {
          await sleep(pause, undefined, { signal })
          const [row] = await db.select({ answer: requests.answer }).from(requests).where(eq(requests.id, id))
          if (row?.answer && 'vectors' in row.answer) return row.answer.vectors
          if (row?.answer && 'problem' in row.answer) throw new ModelError('failed', row.answer.problem)
          if (!fleet.peers().some((peer) => peer.id === worker.id)) break
        }
        throw new ModelError('unavailable', `The worker ${worker.name} did not answer.`)
      } finally {
        await db.delete(requests).where(eq(requests.id, id))
      }
    },
  }
}

async function answer({ database: { db }, models }: Parts, id: string): Promise<void> {
  const [row] = await db.select().from(requests).where(eq(requests.id, id))
  if (!row) return
  const { key, texts, ...options } = row.question
  const signal = AbortSignal.timeout(ANSWER_MS)
  async function embed(): Promise<{ vectors: number[][] }> {
    const embedder = await models.embedder(signal)
    if (embedder?.key !== key) throw new Error("The worker's embedding model has changed.")
    return { vectors: await embedder.embed(texts, { ...options, signal }) }
  }
  const made = await embed().catch((error: unknown) => ({ problem: messageOf(error) }))
  await db.update(requests).set({ answer: made }).where(eq(requests.id, id))
}

/** The one embedder of all processes. */
export async function shareEmbedder(parts: Parts): Promise<Pick<Pool, 'embedder'>> {
  const { config, logger, database, models, fleet } = parts
  if (database.embedded || config.THREADSMITH_EMBEDDING_MODEL === 'none') return models

  function onRequest(payload: string): void {
    const [to, id = ''] = payload.split(' ')
    if (to === fleet.id) answer(parts, id).catch((err: unknown) => logger.warn({ err }, 'could not embed for another'))
  }
  await database.listen(CHANNEL, onRequest, () => {})

  return {
    async embedder(signal) {
      const own = await models.embedder(signal)
      const other = chosenEmbedder(fleet.peers())
      return other && (!own || other.embedder!.key < own.key) ? borrow(parts, other) : own
    },
  }
}

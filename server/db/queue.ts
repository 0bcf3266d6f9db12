import { sql } from 'drizzle-orm'
import { fromDrizzle, PgBoss } from 'pg-boss'
import type { Logger } from '../config/logger.ts'
import type { Database, Db } from './database.ts'
import { HEARTBEAT_SECONDS } from './hold.ts'
import { repeat } from './repeat.ts'
import { isLostConnection } from './trouble.ts'
import { CHANNEL, type Intake, type JobHandler, QUEUE, startWorker, type Worker } from './worker.ts'

const SUPERVISE_MS = 2_000
/** Once the database is back, live workers get this long to be heard before any job is taken from them. */
const GRACE_MS = 5_000
/** What our connections call themselves. */
export const APPLICATION = 'threadsmith'

/**
 * A process that freezes between two messages of one statement is not "idle in transaction", so Postgres's own time-out
 * would leave it holding a session's row for ever.
 */
const END_FROZEN_TRANSACTIONS = sql`
  select pg_terminate_backend(pid) from pg_stat_activity
  where datname = current_database() and usename = current_user and application_name = ${APPLICATION}
    and wait_event_type = 'Client' and backend_xid is not null
    and xact_start < now() - interval '10 seconds' and state_change < now() - interval '8 seconds'`

export interface Queue {
  /** Asks for the session's job to run once this transaction commits. Jobs of one session never overlap. */
  enqueue(tx: Db, sessionId: string): Promise<void>
  work(handler: JobHandler, intake: Intake): Promise<Worker>
  close(): Promise<void>
}

export async function createQueue(database: Database, logger: Logger): Promise<Queue> {
  const { db, embedded } = database
  const boss = new PgBoss({
    ...database.queueConnection,
    schedule: false,
    // How soon a dead worker's job is noticed matters only when there can be another.
    ...(embedded ? {} : { supervise: false, monitorIntervalSeconds: 1 }),
  })
  const report = (err: unknown): void => logger[isLostConnection(err) ? 'debug' : 'error']({ err }, 'job queue error')
  boss.on('error', report)
  await boss.start()
  await boss.createQueue(QUEUE, {
    policy: 'key_strict_fifo',
    heartbeatSeconds: HEARTBEAT_SECONDS,
    expireInSeconds: 23 * 3_600,
    deleteAfterSeconds: 3_600,
    // A job that failed for good would block its session.
    retryLimit: 1_000_000,
    retryDelay: 1,
  })

  let steadyFrom = Date.now() + GRACE_MS
  /** Puts the jobs of dead workers back. On its own timer pg-boss would, after an outage, take everyone for dead. */
  async function supervise(): Promise<void> {
    const askedAt = Date.now()
    try {
      await db.execute(END_FROZEN_TRANSACTIONS)
      if (Date.now() - askedAt > GRACE_MS) steadyFrom = Date.now() + GRACE_MS
      if (Date.now() >= steadyFrom) await boss.supervise(QUEUE)
    } catch (error) {
      steadyFrom = Date.now() + GRACE_MS + SUPERVISE_MS
      report(error)
    }
  }
  const supervising = embedded ? undefined : repeat(SUPERVISE_MS, supervise, report)

  async function enqueue(tx: Db, sessionId: string): Promise<void> {
    const within = fromDrizzle(tx as Parameters<typeof fromDrizzle>[0], sql)
    await boss.send(QUEUE, { sessionId }, { singletonKey: sessionId, db: within })
    await tx.execute(sql`select pg_notify(${CHANNEL}, ${sessionId})`)
  }

  return {
    enqueue,
    work: (handler, intake) => startWorker({ boss, database, logger, enqueue, report }, handler, intake),
    async close() {
      await supervising?.close()
      await boss.stop({ graceful: false })
    },
  }
}

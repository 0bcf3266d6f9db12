import { drizzle } from 'drizzle-orm/postgres-js'
import { migrate } from 'drizzle-orm/postgres-js/migrator'
import postgres from 'postgres'
import { packagePath } from '../config/package-root.ts'
import { messageOf, Refusal } from '../protocol/errors.ts'
import { pendingMigrations } from './migrations.ts'
import type { Database } from './database.ts'
import { APPLICATION } from './queue.ts'
import { isLostConnection, throwAsDrivers } from './trouble.ts'

export const MIGRATION_LOCK = 4600
const OPTIONS = { onnotice: () => {}, connect_timeout: 10 }

export function unusable(error: unknown): Refusal {
  if (error instanceof Refusal) return error
  const cause = messageOf((error as Error).cause ?? error)
  return new Refusal(
    'unavailable',
    `Cannot use the database (${cause}). DATABASE_URL must name a Postgres with pgvector.`,
  )
}

/** Does work on one connection of its own, which migrates nothing. */
export async function withConnection<T>(url: string, work: (client: postgres.Sql) => Promise<T>): Promise<T> {
  const client = postgres(url, { ...OPTIONS, max: 1 })
  return work(client).finally(() => client.end())
}

function migrateAlone(url: string): Promise<void> {
  return withConnection(url, async (client) => {
    // drizzle's migrator races with itself when processes start together.
    await client`select pg_advisory_lock(${MIGRATION_LOCK})`
    await pendingMigrations(drizzle(client), 'Start that release, or restore a backup from before the upgrade.')
    await migrate(drizzle(client), { migrationsFolder: packagePath('migrations') })
  }).catch((error: unknown) => Promise.reject(unusable(error)))
}

export async function openPostgres(url: string): Promise<Database> {
  await migrateAlone(url)
  const connection = {
    application_name: APPLICATION,
    // A frozen worker must not hold a session's row for ever.
    idle_in_transaction_session_timeout: 15_000,
    // Until a new index's tables are analysed, its short statements look costly enough to be compiled, each time.
    jit: 'off',
  }
  // The driver's own pause between attempts grows to 20 s, which would outlast an outage.
  const client = postgres(url, { ...OPTIONS, connection, backoff: (tries) => Math.min(tries / 10, 1) })
  const db = drizzle(client)
  const transaction = db.transaction.bind(db)
  db.transaction = (work, options) =>
    transaction(work, options).catch((error: Error) =>
      isLostConnection(error) ? throwAsDrivers(error) : Promise.reject(error),
    )
  return {
    db,
    embedded: false,
    queueConnection: { connectionString: url, max: 4 },
    listen: async (channel, onPayload, onResume) => void (await client.listen(channel, onPayload, onResume)),
    close: () => client.end({ timeout: 5 }),
  }
}

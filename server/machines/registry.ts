// The table of live processes, and the secrets that they must have in common.
import { eq, gt, isNotNull, type SQL, sql } from 'drizzle-orm'
import { hashOf } from '../auth/secret.ts'
import type { Config } from '../config/settings.ts'
import type { Vault } from '../config/vault.ts'
import type { Db } from '../db/database.ts'
import { processes } from '../db/machine-schema.ts'
import { origins } from '../db/schema.ts'
import type { ProcessReport } from '../protocol/processes.ts'

export const LIVE_SECONDS = 10
const JOIN_LOCK = 4601
const PROOF_OWNER = 'process'

export interface Peer extends ProcessReport {
  id: string
  proof: string
  /** By the database's clock. */
  silentMs: number
}

export interface Discord {
  detail: string
  fix: string
}

export const SAME_KEY =
  'Give every process the same THREADSMITH_CREDENTIALS_KEY. If the first has none, its key is the text of credentials.key in its home folder.'

function cookieHash(config: Config): string {
  return hashOf(config.THREADSMITH_COOKIE_SECRET ?? '')
}

export function proofOf(vault: Vault, config: Config): string {
  return vault.seal(cookieHash(config), PROOF_OWNER)
}

function secondsAgo(seconds: number): SQL {
  return sql`now() - ${`${seconds} seconds`}::interval`
}

export async function liveProcesses(db: Db): Promise<Peer[]> {
  const { id, proof, report, seenAt } = processes
  const silentMs = sql`extract(epoch from now() - ${seenAt}) * 1000`.mapWith(Number)
  const rows = await db
    .select({ id, proof, report, silentMs })
    .from(processes)
    .where(gt(seenAt, secondsAgo(LIVE_SECONDS)))
  return rows.map(({ report: said, ...row }) => ({ ...said, ...row }))
}

/** Why a process with this key and these settings cannot work beside the others, if it cannot. */
export function discordWith(peers: Peer[], vault: Vault, config: Config, api: boolean): Discord | undefined {
  for (const peer of peers) {
    const theirs = vault.open(peer.proof, PROOF_OWNER)
    if (theirs === null)
      return { detail: `${peer.name} uses this database with another key for credentials.`, fix: SAME_KEY }
    if (api && peer.api && theirs !== cookieHash(config))
      return {
        detail: `${peer.name} signs cookies with another secret, so people would be signed in on only one of the two.`,
        fix: 'Give every server the same THREADSMITH_COOKIE_SECRET, or none.',
      }
  }
  return undefined
}

/** A server alone may bring a new key, and have the credentials entered again. A worker could only fail runs. */
export async function discordWithStored(db: Db, vault: Vault): Promise<Discord | undefined> {
  const sealed = await db.select().from(origins).where(isNotNull(origins.credential))
  if (sealed.length === 0 || sealed.some((row) => vault.open(row.credential!, row.projectId) !== null)) return undefined
  return { detail: "The projects' credentials were saved under another key.", fix: SAME_KEY }
}

export async function saveReport(db: Db, row: Omit<typeof processes.$inferInsert, 'seenAt'>): Promise<void> {
  const set = { report: row.report, seenAt: sql`now()` }
  await db.insert(processes).values(row).onConflictDoUpdate({ target: processes.id, set })
}

/** Processes that start together join one by one, so that each sees all before it. */
export function whileJoining<T>(db: Db, work: (tx: Db) => Promise<T>): Promise<T> {
  return db.transaction(async (tx) => {
    await tx.execute(sql`select pg_advisory_xact_lock(${JOIN_LOCK})`)
    return work(tx)
  })
}

export async function leave(db: Db, id: string): Promise<void> {
  await db.delete(processes).where(eq(processes.id, id))
}

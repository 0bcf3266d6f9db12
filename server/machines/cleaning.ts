// The rules by which what is no longer used goes. All that they take from the home folder can be made again.
import { readdir, rename, stat } from 'node:fs/promises'
import { join } from 'node:path'
import { and, eq, gt, lt, notInArray, or, sql } from 'drizzle-orm'
import { eraseDeleted } from '../agent/erase.ts'
import { record } from '../auth/audit.ts'
import type { Config } from '../config/settings.ts'
import type { Db } from '../db/database.ts'
import { embeddingRequests, processes } from '../db/machine-schema.ts'
import { forgetOldAnswers } from '../db/once.ts'
import { leases, projects, pullRequests, sessions } from '../db/schema.ts'
import { deletedSessions, links, logins, verifications } from '../db/team-schema.ts'
import type { Worker } from '../db/worker.ts'
import { removeFolder } from '../projects/remove-folder.ts'
import { pruneCaches } from '../tools/setup/cache.ts'
import type { Workbenches } from '../tools/workbench.ts'

const DAY_MS = 24 * 3_600_000
/** No session's id has a dot. */
const GOING = '.going'
const DELETED_AT_ONCE = 100

export interface CleaningParts {
  config: Config
  db: Db
  benches: Workbenches
  worker: Pick<Worker, 'unlessHeld'> | undefined
}

const daysAgo = (days: number): Date => new Date(Date.now() - days * DAY_MS)
const namesIn = (folder: string): Promise<string[]> => readdir(folder).catch(() => [])

async function changedSince(path: string, time: Date): Promise<boolean> {
  return ((await stat(path).catch(() => undefined))?.mtime ?? time) > time
}

/** Removes sessions' folders. The checkpoints are in the database, so only ignored files are lost. */
async function removeSessionFolders({ config, benches, worker }: CleaningParts, names: string[]): Promise<void> {
  for (const name of names) {
    const folder = join(config.THREADSMITH_HOME, 'sessions', name)
    const aside = name.endsWith(GOING) ? folder : folder + GOING
    async function remove(): Promise<void> {
      await benches.release(name)
      // Nobody may find half of it.
      if (aside !== folder) await removeFolder(aside).then(() => rename(folder, aside))
      await removeFolder(aside)
    }
    await (worker ? worker.unlessHeld(name, remove) : remove())
  }
}

async function removeIdleSessionFolders(parts: CleaningParts): Promise<void> {
  const { config, db } = parts
  const root = join(config.THREADSMITH_HOME, 'sessions')
  const since = daysAgo(config.THREADSMITH_WORKSPACE_DAYS)
  const inUse = or(eq(sessions.status, 'running'), gt(sessions.updatedAt, since))
  const kept = new Set((await db.select({ id: sessions.id }).from(sessions).where(inUse)).map(({ id }) => id))
  const idle = []
  for (const name of await namesIn(root))
    if (name.endsWith(GOING) || !(kept.has(name) || (await changedSince(join(root, name), since)))) idle.push(name)
  await removeSessionFolders(parts, idle)
}

/** A project's first clone comes before its row, and so gets a day. */
async function removeStrayMirrors({ config, db }: CleaningParts): Promise<void> {
  const root = join(config.THREADSMITH_HOME, 'projects')
  const known = new Set((await db.select({ id: projects.id }).from(projects)).map(({ id }) => `${id}.git`))
  for (const name of await namesIn(root))
    if (/^[\da-f-]{36}\.git$/.test(name) && !known.has(name) && !(await changedSince(join(root, name), daysAgo(1))))
      await removeFolder(join(root, name))
}

async function deleteOldSessions(db: Db, days: number): Promise<void> {
  const withPullRequest = db.select({ id: pullRequests.sessionId }).from(pullRequests)
  const isOld = and(
    eq(sessions.status, 'idle'),
    lt(sessions.updatedAt, daysAgo(days)),
    notInArray(sessions.id, withPullRequest),
  )
  for (;;) {
    const old = await db.select({ id: sessions.id }).from(sessions).where(isOld).limit(DELETED_AT_ONCE)
    for (const { id } of old)
      await db.transaction(async (tx) => {
        // Asked again under the row's lock, since a message may just have come.
        const [row] = await tx
          .delete(sessions)
          .where(and(eq(sessions.id, id), isOld))
          .returning()
        if (!row) return
        await tx.insert(deletedSessions).values({ id })
        const detail = { retentionDays: days }
        await record(tx, { action: 'session.deleted', projectId: row.projectId, sessionId: id, detail })
      })
    if (old.length < DELETED_AT_ONCE) return
  }
}

async function deleteOldRows({ config, db }: CleaningParts): Promise<void> {
  await forgetOldAnswers(db)
  for (const table of [logins, verifications, links, leases])
    await db.delete(table).where(lt(table.expiresAt, daysAgo(1)))
  await db.delete(processes).where(lt(processes.seenAt, daysAgo(1)))
  await db.delete(embeddingRequests).where(lt(embeddingRequests.createdAt, daysAgo(1)))
  if (config.THREADSMITH_RETENTION_DAYS) await deleteOldSessions(db, config.THREADSMITH_RETENTION_DAYS)
  // The embedded database has no autovacuum.
  if (!config.DATABASE_URL) await db.execute(sql`vacuum (analyze)`)
}

/** One rule that fails holds up no other. */
export async function clean(parts: CleaningParts, onError: (error: unknown) => void): Promise<void> {
  const caches = (): Promise<void> => pruneCaches(parts.config.THREADSMITH_HOME)
  for (const rule of [deleteOldRows, eraseDeleted, removeIdleSessionFolders, removeStrayMirrors, caches])
    await rule(parts).catch(onError)
}

/** For a full disk: removes sessions' folders, the longest unused first, until there is room. */
export async function makeRoom(parts: CleaningParts, isFull: () => boolean): Promise<void> {
  const root = join(parts.config.THREADSMITH_HOME, 'sessions')
  const found = await Promise.all(
    (await namesIn(root)).map(async (name) => ({ name, usedAt: (await stat(join(root, name))).mtimeMs })),
  )
  for (const { name } of found.sort((a, b) => a.usedAt - b.usedAt))
    if (isFull()) await removeSessionFolders(parts, [name])
}

// The one way in which events are removed: with their whole session.
import { and, eq, lt, notInArray, type SQL } from 'drizzle-orm'
import { record } from '../auth/audit.ts'
import type { Db } from '../db/database.ts'
import { pullRequests, sessions } from '../db/schema.ts'
import { deletedSessions } from '../db/team-schema.ts'
import type { User } from '../protocol/team.ts'

const REMOVED_AT_ONCE = 100

/** False if there is no such session, or it does not meet `only`. Machines then erase its folders by `deletedSessions`. */
export async function removeSession(
  tx: Db,
  id: string,
  { only, ...deed }: { only?: SQL; actor?: User; detail?: Record<string, unknown> },
): Promise<boolean> {
  const [row] = await tx
    .delete(sessions)
    .where(and(eq(sessions.id, id), only))
    .returning()
  if (!row) return false
  await tx.insert(deletedSessions).values({ id })
  await record(tx, { action: 'session.deleted', projectId: row.projectId, sessionId: id, ...deed })
  return true
}

export async function removeSessionsIdleSince(db: Db, since: Date, retentionDays: number): Promise<void> {
  const withPullRequest = db.select({ id: pullRequests.sessionId }).from(pullRequests)
  const only = and(eq(sessions.status, 'idle'), lt(sessions.updatedAt, since), notInArray(sessions.id, withPullRequest))
  for (;;) {
    const old = await db.select({ id: sessions.id }).from(sessions).where(only).limit(REMOVED_AT_ONCE)
    // Asked again under the row's lock, since a message may just have come.
    for (const { id } of old) await db.transaction((tx) => removeSession(tx, id, { only, detail: { retentionDays } }))
    if (old.length < REMOVED_AT_ONCE) return
  }
}

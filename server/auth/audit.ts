import { and, desc, eq, gte, lt, lte, sql } from 'drizzle-orm'
import type { Db } from '../db/database.ts'
import { audit } from '../db/team-schema.ts'
import type { AuditEntry, AuditFilter } from '../protocol/team.ts'

const EXPORT_PAGE_ENTRIES = 1_000
const COLUMNS = [
  'id',
  'at',
  'action',
  'actorId',
  'actorName',
  'target',
  'projectId',
  'sessionId',
  'address',
  'detail',
] as const

export interface Deed {
  action: string
  /** A user or an event's actor; nobody for a failed sign-in. */
  actor?: { id: string; name: string }
  /** What it was done to, in words that people would search for. */
  target?: string | null
  projectId?: string
  sessionId?: string
  address?: string
  /** Never a secret, and never a session's content, which must go when the session is deleted. */
  detail?: Record<string, unknown>
}

/** Pass the transaction that does the deed, so that neither commits without the other. */
export async function record(tx: Db, { actor, target, detail = {}, ...deed }: Deed): Promise<void> {
  const row = { ...deed, actorId: actor?.id, actorName: actor?.name, target: target?.replaceAll('\0', ''), detail }
  await tx.insert(audit).values(row)
}

/** Newest first. `before` is the id of the last entry on the page before. */
export async function searchAudit(
  db: Db,
  { q, action, actorId, projectId, from, to, before, limit }: AuditFilter & { before?: number; limit: number },
): Promise<AuditEntry[]> {
  const words = sql`concat_ws(' ', ${audit.action}, ${audit.actorName}, ${audit.target}, ${audit.projectId}, ${audit.sessionId}, ${audit.address}, ${audit.detail})`
  const matches = and(
    q ? sql`strpos(lower(${words}), lower(${q})) > 0` : undefined,
    action ? sql`starts_with(${audit.action}, ${action})` : undefined,
    actorId ? eq(audit.actorId, actorId) : undefined,
    projectId ? eq(audit.projectId, projectId) : undefined,
    from ? gte(audit.at, new Date(from)) : undefined,
    to ? lte(audit.at, new Date(to)) : undefined,
    before ? lt(audit.id, before) : undefined,
  )
  const rows = await db.select().from(audit).where(matches).orderBy(desc(audit.id)).limit(limit)
  return rows.map((row) => ({ ...row, at: row.at.toISOString() }))
}

/** Spreadsheets run a cell that starts like a formula, even a quoted one. */
function csvCell(value: unknown): string {
  const text = value === null ? '' : typeof value === 'object' ? JSON.stringify(value) : String(value)
  return `"${text.replace(/^(?=\s*[=+\-@]|[\t\r\n])/, "'").replaceAll('"', '""')}"`
}

export async function* exportAudit(db: Db, filter: AuditFilter, format: 'csv' | 'jsonl'): AsyncGenerator<string> {
  const lineOf = (entry: AuditEntry): string =>
    format === 'csv' ? `${COLUMNS.map((name) => csvCell(entry[name])).join()}\r\n` : `${JSON.stringify(entry)}\n`
  if (format === 'csv') yield `${COLUMNS.join()}\r\n`
  for (let before: number | undefined; ;) {
    const page = await searchAudit(db, { ...filter, before, limit: EXPORT_PAGE_ENTRIES })
    if (page.length === 0) return
    yield page.map(lineOf).join('')
    before = page.at(-1)!.id
  }
}

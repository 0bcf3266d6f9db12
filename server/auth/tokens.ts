import { randomUUID } from 'node:crypto'
import { and, desc, eq, gt, isNull, or, sql } from 'drizzle-orm'
import type { Db } from '../db/database.ts'
import { prepared } from '../db/prepared.ts'
import { tokens } from '../db/team-schema.ts'
import { Refusal } from '../protocol/errors.ts'
import type { NewToken, TokenView, User } from '../protocol/team.ts'
import { record } from './audit.ts'
import type { AuthParts } from './parts.ts'
import { hashOf, newSecret } from './secret.ts'

const MAX_TOKENS_PER_USER = 200
/** How exact a token's last use is. Noting each would make every read a write. */
const USE_MS = 60_000

function viewOf({ id, name, createdAt, expiresAt, usedAt }: typeof tokens.$inferSelect): TokenView {
  const times = { expiresAt: expiresAt?.toISOString() ?? null, usedAt: usedAt?.toISOString() ?? null }
  return { id, name, createdAt: createdAt.toISOString(), ...times }
}

export async function listTokens(db: Db, user: User): Promise<TokenView[]> {
  return (await db.select().from(tokens).where(eq(tokens.userId, user.id)).orderBy(desc(tokens.createdAt))).map(viewOf)
}

export function createToken(db: Db, user: User, { name, days }: NewToken): Promise<TokenView & { token: string }> {
  return db.transaction(async (tx) => {
    if ((await listTokens(tx, user)).length >= MAX_TOKENS_PER_USER)
      throw new Refusal('conflict', `You have ${MAX_TOKENS_PER_USER} tokens, which is the limit. Revoke some first.`)
    const token = newSecret()
    const expiresAt = days ? new Date(Date.now() + days * 24 * 3_600_000) : null
    const [row] = await tx
      .insert(tokens)
      .values({ id: randomUUID(), hash: hashOf(token), userId: user.id, name, expiresAt })
      .returning()
    await record(tx, { action: 'token.created', actor: user, target: name, detail: { tokenId: row!.id } })
    return { ...viewOf(row!), token }
  })
}

export async function revokeToken(parts: AuthParts, user: User, id: string): Promise<void> {
  await parts.db.transaction(async (tx) => {
    const own = and(eq(tokens.id, id), eq(tokens.userId, user.id))
    const [row] = await tx.delete(tokens).where(own).returning()
    if (!row) throw new Refusal('not_found', 'You have no such token. List them with GET /api/tokens.')
    await record(tx, { action: 'token.revoked', actor: user, target: row.name, detail: { tokenId: id } })
  })
  parts.onRevoked(user.id)
}

const liveToken = prepared((db) => {
  const unexpired = or(isNull(tokens.expiresAt), gt(tokens.expiresAt, sql.placeholder('now')))
  return db
    .select()
    .from(tokens)
    .where(and(eq(tokens.hash, sql.placeholder('hash')), unexpired))
})

/** The id of the user whose token this is. */
export async function ownerOfToken(db: Db, token: string): Promise<string | undefined> {
  const now = new Date()
  const [row] = await liveToken(db).execute({ hash: hashOf(token), now: now.toISOString() })
  if (row && now.getTime() - (row.usedAt?.getTime() ?? 0) > USE_MS)
    await db.update(tokens).set({ usedAt: now }).where(eq(tokens.id, row.id))
  return row?.userId
}

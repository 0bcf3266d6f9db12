import { and, eq, gt, isNotNull, or } from 'drizzle-orm'
import type { Db } from '../db/database.ts'
import { users } from '../db/schema.ts'
import { identities, links } from '../db/team-schema.ts'
import { Refusal } from '../protocol/errors.ts'
import type { User } from '../protocol/team.ts'
import { ACTIVE_ADMIN, getAccount, listAccounts, PASSWORD } from './accounts.ts'
import { record } from './audit.ts'
import type { AuthParts } from './parts.ts'
import { hashOf, newSecret } from './secret.ts'

const LINK_MS = 24 * 3_600_000

/** A token that signs someone in once. It replaces their earlier one. */
export async function issueLink(tx: Db, userId: string, lifeMs = LINK_MS): Promise<string> {
  const token = newSecret()
  const link = { hash: hashOf(token), expiresAt: new Date(Date.now() + lifeMs) }
  await tx
    .insert(links)
    .values({ userId, ...link })
    .onConflictDoUpdate({ target: links.userId, set: link })
  return token
}

/** What an admin gives to someone who has forgotten their password. */
export function issueResetLink(db: Db, by: User, userId: string): Promise<string> {
  return db.transaction(async (tx) => {
    const { active, email, name } = await getAccount(tx, userId)
    if (!active) throw new Refusal('conflict', `${name} is deactivated. Reactivate the account first.`)
    await record(tx, { action: 'link.created', actor: by, target: email ?? name, detail: { userId } })
    return issueLink(tx, userId)
  })
}

/** The token to print at start: none once an admin has a way to sign in, since logs are read by many. */
export async function issueFirstLink({ db, config }: AuthParts): Promise<string | undefined> {
  const way = or(eq(identities.providerId, PASSWORD), config.OIDC_ISSUER ? isNotNull(identities.id) : undefined)
  const able = await db
    .select({ id: users.id })
    .from(users)
    .innerJoin(identities, eq(identities.userId, users.id))
    .where(and(ACTIVE_ADMIN, way))
  return able.length > 0 ? undefined : issueLink(db, (await listAccounts(db, ACTIVE_ADMIN))[0]!.id)
}

/** The id of the user whom the link signs in. */
export async function spendLink(db: Db, token: string): Promise<string | undefined> {
  const live = and(eq(links.hash, hashOf(token)), gt(links.expiresAt, new Date()))
  return (await db.delete(links).where(live).returning())[0]?.userId
}

import { randomUUID } from 'node:crypto'
import { and, asc, eq, ne, type SQL, sql } from 'drizzle-orm'
import type { Db } from '../db/database.ts'
import { prepared } from '../db/prepared.ts'
import { users } from '../db/schema.ts'
import { identities, links, logins, tokens } from '../db/team-schema.ts'
import { Refusal } from '../protocol/errors.ts'
import type { Account, AccountChange, User } from '../protocol/team.ts'
import { record } from './audit.ts'
import type { AuthParts } from './parts.ts'

export const FIRST_ADMIN = { id: 'admin', name: 'Admin', role: 'admin' } as const
/** better-auth's name for a password. */
export const PASSWORD = 'credential'
export const ACTIVE_ADMIN = and(eq(users.role, 'admin'), users.active)!

export async function listAccounts(db: Db, where?: SQL): Promise<Account[]> {
  const rows = await db
    .select({ user: users, password: identities.id })
    .from(users)
    .leftJoin(identities, and(eq(identities.userId, users.id), eq(identities.providerId, PASSWORD)))
    .where(where)
    .orderBy(asc(users.createdAt))
  return rows.map(({ user: { id, name, role, email, active, forgeLogin, createdAt }, password }) => {
    const hasPassword = password !== null
    return { id, name, role, email, active, forgeLogin, hasPassword, createdAt: createdAt.toISOString() }
  })
}

export async function getAccount(db: Db, id: string): Promise<Account> {
  const [account] = await listAccounts(db, eq(users.id, id))
  if (!account) throw new Refusal('not_found', 'There is no such user. List them with GET /api/people.')
  return account
}

const activeById = prepared((db) =>
  db
    .select({ id: users.id, name: users.name, role: users.role })
    .from(users)
    .where(and(eq(users.id, sql.placeholder('id')), users.active)),
)

/** The user that a surface acts for; nobody once the account is deactivated. */
export async function activeUser(db: Db, id: string): Promise<User | undefined> {
  const [user] = await activeById(db).execute({ id })
  return user
}

/** `emailVerified` says that an admin or a provider vouches for the address. Only then may OIDC sign in by it. */
export async function createAccount(
  tx: Db,
  account: Pick<Account, 'name' | 'email' | 'role'> & { emailVerified: boolean },
  how: Record<string, unknown>,
): Promise<User> {
  const user = { id: randomUUID(), name: account.name, role: account.role }
  const created = await tx
    .insert(users)
    .values({ ...account, ...user })
    .onConflictDoNothing()
    .returning()
  if (created.length === 0) throw new Refusal('conflict', `${account.email} already has an account. Sign in with it.`)
  await record(tx, { action: 'user.created', actor: user, target: account.email, detail: { role: user.role, ...how } })
  return user
}

export async function storePassword(tx: Db, userId: string, hash: string): Promise<void> {
  await tx
    .insert(identities)
    .values({ id: randomUUID(), userId, providerId: PASSWORD, accountId: userId, password: hash })
    .onConflictDoUpdate({ target: [identities.providerId, identities.accountId], set: { password: hash } })
}

async function requireUnused(tx: Db, id: string, field: 'email' | 'forgeLogin', value?: string | null): Promise<void> {
  const [other] = value ? await listAccounts(tx, and(eq(users[field], value), ne(users.id, id))) : []
  if (other) throw new Refusal('conflict', `${other.name} already has ${value}. Change theirs first.`)
}

/** The caller has checked that `by` may make this change. */
export async function changeAccount(parts: AuthParts, by: User, id: string, given: AccountChange): Promise<Account> {
  const change = { ...given, ...(given.forgeLogin && { forgeLogin: given.forgeLogin.toLowerCase() }) }
  if (Object.keys(change).length === 0) return getAccount(parts.db, id)
  const account = await parts.db.transaction(async (tx) => {
    // The lock keeps two admins from demoting each other at once.
    const admins = await tx.select().from(users).where(ACTIVE_ADMIN).orderBy(users.id).for('no key update')
    const before = await getAccount(tx, id)
    const stepsDown = change.active === false || (change.role ?? 'admin') !== 'admin'
    if (stepsDown && admins.every((admin) => admin.id === id))
      throw new Refusal('conflict', `${before.name} is the last admin. Make someone else an admin first.`)
    await requireUnused(tx, id, 'email', change.email)
    await requireUnused(tx, id, 'forgeLogin', change.forgeLogin)
    await tx
      .update(users)
      .set({ ...change, ...(change.email && { emailVerified: true }) })
      .where(eq(users.id, id))
    if (change.active === false)
      for (const table of [logins, tokens, links]) await tx.delete(table).where(eq(table.userId, id))
    const target = before.email ?? before.name
    await record(tx, { action: 'user.changed', actor: by, target, detail: { userId: id, ...change } })
    return getAccount(tx, id)
  })
  parts.onRevoked(id)
  return account
}

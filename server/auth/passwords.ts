import { hashPassword, verifyPassword } from 'better-auth/crypto'
import { and, eq, gt, ne } from 'drizzle-orm'
import type { Db } from '../db/database.ts'
import { identities, links, logins } from '../db/team-schema.ts'
import { Refusal } from '../protocol/errors.ts'
import type { PasswordChange, User } from '../protocol/team.ts'
import { getAccount, PASSWORD, storePassword } from './accounts.ts'
import { countAttempt, forgetAttempts } from './attempts.ts'
import { record } from './audit.ts'
import type { AuthParts } from './parts.ts'

/** For so long after a sign-in link, a forgotten password can be replaced. */
const RESET_MS = 3_600_000

export interface SignedIn {
  user: User
  /** The browser's sign-in; a token has none. */
  loginId?: string
  byPersonalToken?: boolean
}

/** Otherwise whoever found a token could stay on after it was revoked. */
export function refuseTokens({ byPersonalToken }: SignedIn): void {
  if (byPersonalToken)
    throw new Refusal('forbidden', 'An API token cannot make tokens or sign-in links. Use the dashboard.')
}

export async function mayReset(db: Db, { loginId = '' }: SignedIn): Promise<boolean> {
  const recent = and(eq(logins.id, loginId), logins.byLink, gt(logins.createdAt, new Date(Date.now() - RESET_MS)))
  return (await db.select().from(logins).where(recent)).length > 0
}

/** Also ends the user's other sign-ins. */
export async function changePassword(
  parts: AuthParts,
  signedIn: SignedIn,
  { password, current = '' }: PasswordChange,
  address: string,
): Promise<void> {
  const { db } = parts
  const { user, loginId } = signedIn
  // A token that could set a password would outlive its revocation.
  if (!loginId) throw new Refusal('forbidden', 'A token cannot set a password. Sign in to the dashboard.')
  const { email } = await getAccount(db, user.id)
  if (!email) throw new Refusal('bad_input', 'Give your account an e-mail address first: you will sign in with it.')
  const [old] = await db
    .select()
    .from(identities)
    .where(and(eq(identities.userId, user.id), eq(identities.providerId, PASSWORD)))
  if (old?.password && !(await mayReset(db, signedIn))) {
    const succeeded = await countAttempt(db, address, email)
    if (!(await verifyPassword({ hash: old.password, password: current })))
      throw new Refusal('forbidden', 'That is not your current password. If you forgot it, ask an admin for a link.')
    await succeeded()
  }
  const hash = await hashPassword(password)
  await db.transaction(async (tx) => {
    await storePassword(tx, user.id, hash)
    await tx.delete(logins).where(and(eq(logins.userId, user.id), ne(logins.id, loginId)))
    await tx.update(logins).set({ byLink: false }).where(eq(logins.id, loginId))
    await tx.delete(links).where(eq(links.userId, user.id))
    await forgetAttempts(tx, email)
    await record(tx, { action: 'password.changed', actor: user, target: email, address })
  })
  parts.onRevoked(user.id)
}

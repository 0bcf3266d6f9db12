import { and, asc, eq } from 'drizzle-orm'
import type { Db } from '../db/database.ts'
import { users } from '../db/schema.ts'
import { members } from '../db/team-schema.ts'
import type { Member, User } from '../protocol/team.ts'
import { requireProject } from './access.ts'
import { getAccount } from './accounts.ts'
import { record } from './audit.ts'
import type { AuthParts } from './parts.ts'

export function listMembers(db: Db, projectId: string): Promise<Member[]> {
  return db
    .select({ id: users.id, name: users.name, role: users.role, email: users.email, manager: members.manager })
    .from(members)
    .innerJoin(users, eq(users.id, members.userId))
    .where(and(eq(members.projectId, projectId), users.active))
    .orderBy(asc(users.name))
}

/** Checks no rights: it is for the transactions that make a project or an account. */
export async function addMember(tx: Db, by: User, projectId: string, userId: string, manager: boolean): Promise<void> {
  const { email, name } = await getAccount(tx, userId)
  await tx
    .insert(members)
    .values({ projectId, userId, manager })
    .onConflictDoUpdate({ target: [members.projectId, members.userId], set: { manager } })
  await record(tx, { action: 'member.set', actor: by, target: email ?? name, projectId, detail: { userId, manager } })
}

export function setMember(db: Db, by: User, projectId: string, userId: string, manager: boolean): Promise<void> {
  return db.transaction(async (tx) => {
    await requireProject(tx, by, projectId, 'manage')
    await addMember(tx, by, projectId, userId, manager)
  })
}

export async function removeMember(parts: AuthParts, by: User, projectId: string, userId: string): Promise<void> {
  await parts.db.transaction(async (tx) => {
    await requireProject(tx, by, projectId, 'manage')
    const { email, name } = await getAccount(tx, userId)
    const own = and(eq(members.projectId, projectId), eq(members.userId, userId))
    if ((await tx.delete(members).where(own).returning()).length > 0)
      await record(tx, { action: 'member.removed', actor: by, target: email ?? name, projectId, detail: { userId } })
  })
  parts.onRevoked(userId)
}

import { z } from 'zod'
import { requireProject } from '../../auth/access.ts'
import { getAccount } from '../../auth/accounts.ts'
import { packageVersion } from '../../config/package-root.ts'
import { CHALLENGE_HEADER, PROOF_HEADER } from '../../config/proof.ts'
import { answers, databaseAway } from '../../db/trouble.ts'
import { Check } from '../../protocol/checks.ts'
import { Refusal } from '../../protocol/errors.ts'
import { Account } from '../../protocol/team.ts'
import { ToolList } from '../../protocol/tools.ts'
import type { HttpParts } from '../parts.ts'
import { addRoute, type App } from '../route.ts'

export const Done = z.object({ ok: z.literal(true) })
export const DONE = { ok: true } as const

/** Open to anyone, under any host name, as probes are. */
export function addHealthRoutes(app: App, { auth, db, fleet }: HttpParts): void {
  addRoute(app, { route: 'GET /healthz', access: 'anyone', summary: 'The process is alive', answer: Done }, ({ c }) => {
    const challenge = c.req.header(CHALLENGE_HEADER)
    if (challenge) c.header(PROOF_HEADER, auth.prove(challenge))
    return DONE
  })
  addRoute(
    app,
    { route: 'GET /readyz', access: 'anyone', summary: 'The process can take work', answer: Done },
    async () => {
      const why = fleet.unready()
      if (why) throw new Refusal('unavailable', why)
      if (!(await answers(db))) throw databaseAway()
      return DONE
    },
  )
}

export function addServerRoutes(app: App, { db, checks, toolboxFor }: HttpParts): void {
  const Status = z.object({
    user: Account,
    checks: z.array(Check),
  })
  addRoute(
    app,
    { route: 'GET /api/status', access: 'viewer', summary: 'Who is signed in, and what runs lack', answer: Status },
    async ({ caller }) => ({
      user: await getAccount(db, caller.user.id),
      checks: await checks(),
    }),
  )

  addRoute(
    app,
    {
      route: 'GET /api/tools',
      access: 'viewer',
      summary: "Every tool, with its parameters; with a project, its MCP servers' tools too",
      query: z.object({ projectId: z.string().max(100).optional() }),
      answer: ToolList,
    },
    async ({ caller, query: { projectId } }) => {
      if (projectId) await requireProject(db, caller.user, projectId, 'read')
      return { tools: (await toolboxFor(projectId)).views() }
    },
  )

  app.openAPIRegistry.registerComponent('securitySchemes', 'bearer', { type: 'http', scheme: 'bearer' })
  addRoute(
    app,
    { route: 'GET /api/openapi.json', access: 'viewer', summary: 'This document', answer: z.unknown() },
    () => {
      const version = packageVersion()
      return app.getOpenAPI31Document({
        openapi: '3.1.0',
        info: { title: 'Threadsmith', version },
        security: [{ bearer: [] }],
      })
    },
  )
}

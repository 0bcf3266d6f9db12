import { createContextReports } from '../../context/reports.ts'
import { SessionContext } from '../../protocol/context.ts'
import { SearchAnswer, SearchRequest } from '../../protocol/search.ts'
import { isReadable } from '../../tools/readable.ts'
import type { HttpParts } from '../parts.ts'
import { addRoute, type App } from '../route.ts'

const MAX_CONVERSATIONS = 5

export function addContextRoutes(app: App, { log, projects, retrieval }: HttpParts): void {
  const reportOn = createContextReports(log)

  addRoute(
    app,
    {
      route: 'POST /api/projects/:id/search',
      access: 'project:read',
      summary: "Search a project's code, and the conversations that the caller can open",
      body: SearchRequest,
      answer: SearchAnswer,
    },
    async ({ caller, params: { id }, body: { query, limit, method } }) => {
      const project = await projects.get(id)
      const search = await retrieval.search(id, query, { method })
      return {
        results: await search.code(limit, { accept: (path) => isReadable(project, path) }),
        conversations: await search.conversations(Math.min(limit, MAX_CONVERSATIONS), { userId: caller.user.id }),
      }
    },
  )

  addRoute(
    app,
    {
      route: 'GET /api/sessions/:id/context',
      access: 'session:read',
      summary: "Where the tokens go in each lane's prompt, the latest lane first",
      answer: SessionContext,
    },
    async ({ params }) => ({ lanes: await reportOn(params.id) }),
  )
}

import { UsageFilter } from '../../protocol/pool.ts'
import { FleetView } from '../../protocol/processes.ts'
import { UsageReport } from '../../protocol/usage.ts'
import { runUsage } from '../../sessions/run-usage.ts'
import type { HttpParts } from '../parts.ts'
import { addRoute, type App } from '../route.ts'

export function addPoolRoutes(app: App, { db, fleet, usage }: HttpParts): void {
  addRoute(
    app,
    {
      route: 'GET /api/pool',
      access: 'viewer',
      summary: "Every live process, and each worker's backends with their GPU, model and load",
      answer: FleetView,
    },
    () => fleet.view(),
  )

  addRoute(
    app,
    {
      route: 'GET /api/usage',
      access: 'viewer',
      summary: 'Tokens, slot time, waits, runs and tool failures by person, project, model and day',
      query: UsageFilter,
      answer: UsageReport,
    },
    async ({ caller, query }) => {
      const report = await usage.report(caller.user, query)
      return { ...report, runs: await runUsage(db, caller.user, { ...query, from: report.from, to: report.to }) }
    },
  )
}

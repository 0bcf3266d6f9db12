import type { Config } from '../../server/config/settings.ts'
import { createServer } from '../../server/index.ts'
import { WORKER_INTEGRATIONS } from '../index.ts'
import { printChecks } from './print.ts'
import { endOnSignals } from './signals.ts'

export async function worker(config: Config): Promise<void> {
  const server = await createServer(config, { onProgress: console.log, workerOnly: true, ...WORKER_INTEGRATIONS })
  endOnSignals(server, config.THREADSMITH_DRAIN_SECONDS)
  console.log(`\nA Threadsmith worker is running at ${server.url}\nIt takes runs once it has a model and a sandbox.\n`)
  printChecks(await server.prepare())
}

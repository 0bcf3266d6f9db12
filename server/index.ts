import { mkdir } from 'node:fs/promises'
import { createSandboxes } from '../sandbox/index.ts'
import { startPoller } from './agent/delivery/poller.ts'
import { eraseDeleted } from './agent/erase.ts'
import { createSessionJob } from './agent/job.ts'
import { createAuth } from './auth/auth.ts'
import { issueFirstLink } from './auth/links.ts'
import { createLogger, type Logger } from './config/logger.ts'
import { createRedactor } from './config/secrets.ts'
import type { Config } from './config/settings.ts'
import { openVault } from './config/vault.ts'
import { startUpkeep } from './db/upkeep.ts'
import { openDatabase } from './db/open.ts'
import { createQueue } from './db/queue.ts'
import type { Extension, Surface } from './extension.ts'
import { createApp } from './http/app.ts'
import { listen } from './http/listen.ts'
import { createModels } from './models/index.ts'
import { createUsage } from './models/usage.ts'
import type { ForgeDriver } from './projects/forge.ts'
import { createOrigins } from './projects/origins.ts'
import { createProjects } from './projects/projects.ts'
import type { Check } from './protocol/checks.ts'
import { createRetrieval } from './retrieval/index.ts'
import { createFeed } from './sessions/feed.ts'
import { createLog } from './sessions/log.ts'
import { createPlaces } from './sessions/places.ts'
import { createPresence } from './sessions/presence.ts'
import { announceRevocation } from './sessions/revocation.ts'
import { createSessions } from './sessions/sessions.ts'
import { modelSettings, sandboxCheck, sandboxSettings } from './settings.ts'
import { BUILT_IN_TOOLS } from './tools/index.ts'
import { createToolbox, type Toolbox } from './tools/toolbox.ts'
import { createWorkbenches } from './tools/workbench.ts'

export interface Server {
  /** Where it listens. */
  url: string
  logger: Logger
  /** Signs the first admin in, once. There is none when an admin has another way in. */
  signInLink: string | undefined
  /** Finds or fetches the sandbox and the model, which may take long. Runs wait for it; nothing else does. */
  prepare(): Promise<Check[]>
  /** Runs under way are handed back, and go on at the next start. */
  close(): Promise<void>
}

export interface ServerOptions {
  /** Told what is being fetched or built. */
  onProgress?: (message: string) => void
  /** The kinds of forge on which pull requests can be opened. */
  forges?: ForgeDriver[]
  extensions?: Extension[]
  /** Signs in the oldest admin. `serve` leaves it in the home folder, for the terminal of the server's own user. */
  ownerToken?: string
  /** For the benchmarks, which run the pool under other policies. */
  openModels?: typeof createModels
}

/** Builds every part once and passes it down. */
export async function createServer(
  config: Config,
  { onProgress = () => {}, forges = [], extensions = [], openModels = createModels, ownerToken }: ServerOptions = {},
): Promise<Server> {
  const closers: (() => unknown)[] = []
  const own = <Part extends { close(): unknown }>(part: Part): Part => {
    closers.push(() => part.close())
    return part
  }
  const close = async (): Promise<void> => {
    for (const closer of closers.splice(0).reverse()) await closer()
  }

  try {
    await mkdir(config.THREADSMITH_HOME, { recursive: true, mode: 0o700 })
    const redactor = createRedactor(config, process.env)
    const logger = createLogger(config.LOG_LEVEL, redactor)
    const database = own(await openDatabase(config))
    const { db } = database
    const feed = own(await createFeed(database, logger))
    const places = own(createPlaces(feed))
    const usage = own(createUsage(db, logger))
    const models = own(openModels({ ...modelSettings(config, onProgress), onPlace: places.announce }))
    models.onUse(usage.add)
    const sandboxes = own(createSandboxes(sandboxSettings(config, onProgress)))
    const benches = own(createWorkbenches(sandboxes))
    const queue = own(await createQueue(database, logger))

    const log = createLog(db, feed, redactor)
    const onRevoked = (userId: string): void => announceRevocation(feed, userId)
    const auth = await createAuth({ db, config, logger, onRevoked }, ownerToken)
    const vault = await openVault(config)
    const origins = await createOrigins({ db, config, redactor, forges, vault })
    const projects = createProjects(db, config.THREADSMITH_HOME, origins)
    const retrieval = own(createRetrieval({ database, logger, redactor, projects, origins, models }))
    const sessions = createSessions({ db, log, feed, queue, projects, config })
    const toolbox = createToolbox(BUILT_IN_TOOLS)
    const toolboxFor = async (projectId?: string): Promise<Toolbox> => {
      const added = (await Promise.all(surfaces.map(async (surface) => surface.tools?.(projectId) ?? []))).flat()
      return added.length > 0 ? createToolbox(BUILT_IN_TOOLS, added) : toolbox
    }
    const checks = async (): Promise<Check[]> => [
      ...(await models.checks()),
      sandboxCheck(sandboxes),
      ...surfaces.flatMap((surface) => surface.checks()),
    ]
    const parts = {
      config,
      logger,
      redactor,
      db,
      feed,
      log,
      auth,
      onRevoked,
      presence: createPresence(feed),
      origins,
      projects,
      retrieval,
      sessions,
      toolbox,
      toolboxFor,
      vault,
      benches,
      models,
      usage,
      places,
      checks,
    }

    const surfaces: Surface[] = extensions.map((extend) => extend(parts))
    const { url } = own(await listen(createApp(parts, surfaces), config))
    for (const surface of surfaces) await own(surface).start(config.PUBLIC_URL ?? url)
    const token = await issueFirstLink(parts)
    const signInLink = token && `${config.PUBLIC_URL ?? url}/signin?token=${token}`
    own(
      startUpkeep(database, logger, {
        expireApprovals: sessions.expireApprovals,
        eraseDeleted: () => eraseDeleted(parts),
      }),
    )
    own(startPoller(parts))
    await queue.work(createSessionJob(parts))
    const prepare = (): Promise<Check[]> => Promise.all([sandboxes.prepare(), models.prepare()]).then(checks)
    return { url, logger, signInLink, prepare, close }
  } catch (error) {
    await close()
    throw error
  }
}

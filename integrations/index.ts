import type { ServerOptions } from '../server/index.ts'
import { FORGES } from './forges/index.ts'
import { createMcp } from './mcp/index.ts'
import { createPlugins } from './plugins/index.ts'
import { createSlack } from './slack/index.ts'

/** What `threadsmith serve` adds to the server. */
export const INTEGRATIONS: ServerOptions = { forges: FORGES, extensions: [createPlugins, createMcp, createSlack] }

/** What `threadsmith worker` adds: the forges and the tools, and no way in. */
export const WORKER_INTEGRATIONS: ServerOptions = { forges: FORGES, extensions: [createPlugins, createMcp] }

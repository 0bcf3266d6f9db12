// All that programs are written against, read from a built install and its running server.
import { createHash } from 'node:crypto'
import { readFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { z } from 'zod'
import { runProgram } from '../../sandbox/host.ts'
import type { ToolList } from '../../server/protocol/tools.ts'
import type { Client } from '../testing/client.ts'
import type { Schema } from './schema-breaks.ts'

export interface Content {
  content: Record<string, { schema: Schema }>
}

export interface Operation {
  'x-access': string
  parameters?: { name: string; in: string; required?: boolean; schema: Schema }[]
  requestBody?: Content
  responses: Record<string, Content>
}

export interface Surface {
  openapi: { paths: Record<string, Record<string, Operation>> }
  events: Record<string, Schema>
  tools: Record<string, Schema>
  settings: Record<string, Schema>
  /** Each command's flags; one that needs a value ends in `=`. */
  commands: Record<string, string[]>
  exports: Record<string, string[]>
  /** What stored data depends on: each migration's time and hash, and the embedded database's format on disk. */
  stored: Record<string, string>
}

export function programOf(install: string): string {
  return join(install, 'dist/integrations/cli/main.js')
}

function schemasOf(shapes: Record<string, z.ZodType>, io: 'input' | 'output'): Record<string, Schema> {
  const schemaOf = (shape: z.ZodType): Schema => ({
    ...(z.toJSONSchema(shape, { io, unrepresentable: 'any' }) as Schema),
    $schema: undefined,
  })
  return Object.fromEntries(Object.entries(shapes).map(([name, shape]) => [name, schemaOf(shape)]))
}

/** A setting arrives as text, so what its choices and limits are shows only after it is converted. */
function settingsOf({ shape }: z.ZodObject): Record<string, Schema> {
  const [given, converted] = [schemasOf(shape, 'input'), schemasOf(shape, 'output')]
  return Object.fromEntries(
    Object.entries(given).map(([name, schema]) => [name, converted[name]!.enum ? converted[name]! : schema]),
  )
}

async function commandsOf(install: string, words: string[] = []): Promise<Surface['commands']> {
  const help = await runProgram(process.execPath, [programOf(install), ...words, '--help'], { timeout: 60_000 })
  const terms = (title: string): string[] => {
    const section = help.split('\n\n').find((text) => text.startsWith(`${title}:`)) ?? ''
    return [...section.matchAll(/^ {2}(\S+(?: \S+)*)/gm)].map((match) => match[1]!)
  }
  const flags = terms('Options').flatMap((term) =>
    term.match(/(?<!\S)--?[\w-]+/g)!.map((flag) => flag + (term.includes('<') ? '=' : '')),
  )
  const inner: Surface['commands'][] = []
  for (const term of terms('Commands')) {
    const name = term.split(' ')[0]!
    if (name === 'help') continue
    // Each look starts a process, so a command that shows neither flags nor a need for one more word is spared it.
    const isPlain = !term.includes('[options]') && term !== name
    inner.push(
      isPlain ? { [['threadsmith', ...words, name].join(' ')]: [] } : await commandsOf(install, [...words, name]),
    )
  }
  return Object.assign(
    { [['threadsmith', ...words].join(' ')]: flags.filter((flag) => !/^(-h|--help)$/.test(flag)) },
    ...inner,
  )
}

export function migrationsOf(install: string): Record<string, string> {
  const read = (path: string): Buffer => readFileSync(join(install, 'migrations', path))
  const { entries } = JSON.parse(read('meta/_journal.json').toString()) as { entries: { tag: string; when: number }[] }
  const hashOf = (tag: string): string =>
    createHash('sha256')
      .update(read(`${tag}.sql`))
      .digest('hex')
  return Object.fromEntries(entries.map(({ tag, when }) => [`migration ${tag}`, `${when} ${hashOf(tag)}`]))
}

/** The server must be that install's, on the embedded database. */
export async function surfaceOf(install: string, server: Client & { home: string }): Promise<Surface> {
  const load = (path: string): Promise<Record<string, unknown>> => import(pathToFileURL(path).href)
  const { EVENT_DATA } = await load(join(install, 'dist/server/protocol/events.js'))
  const { Settings } = await load(join(install, 'dist/server/config/settings.js'))
  const plugin = await load(createRequire(join(install, 'package.json')).resolve('threadsmith/plugin'))
  const { tools } = await server.ok<ToolList>('GET /api/tools')
  return {
    openapi: await server.ok('GET /api/openapi.json'),
    events: schemasOf(EVENT_DATA as Record<string, z.ZodType>, 'output'),
    tools: Object.fromEntries(tools.map(({ name, schema }) => [name, schema])),
    settings: settingsOf(Settings as z.ZodObject),
    commands: await commandsOf(install),
    exports: { 'threadsmith/plugin': Object.keys(plugin) },
    stored: {
      ...migrationsOf(install),
      'embedded Postgres version': readFileSync(join(server.home, 'db', 'PG_VERSION'), 'utf8').trim(),
    },
  }
}
